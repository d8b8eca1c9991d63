#include "messages/support/future.hpp"

#include <thread>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a future keeps its first result, and calls each callback once") {
  const auto promise = Promise<int>::make();
  std::vector<Code> seen;
  const auto note = [&](const Status& status) { seen.push_back(status.code); };
  promise.future().then(note);
  CHECK_FALSE(promise.future().is_ready());
  promise.set_value(7);
  promise.set_status({Code::aborted, "too late"});
  promise.future().then(note);
  CHECK(seen == std::vector{Code::ok, Code::ok});
  CHECK(promise.future().take() == 7);
}

TEST_CASE("a future fails when the last copy of its promise is dropped") {
  std::optional first = Promise<>::make();
  std::optional second = first;
  const Future<> future = first->future();
  first.reset();
  CHECK_FALSE(future.is_ready());
  second.reset();
  CHECK(future.status().code == Code::cancelled);
}

TEST_CASE("a subscription that has been destroyed is not called") {
  const auto promise = Promise<>::make();
  int calls = 0;
  const Future<>::Subscription kept(promise.future(), [&](const Status&) { calls += 1; });
  {
    const Future<>::Subscription dropped(promise.future(), [&](const Status&) { calls += 10; });
  }
  promise.set_status({});
  CHECK(calls == 1);
}

TEST_CASE("when_all waits for all successes, but for only one failure") {
  const std::array promises{Promise<>::make(), Promise<>::make(), Promise<>::make()};
  const Future<> two = when_all(std::array{promises[0].future(), promises[1].future()});
  const Future<> others = when_all(std::array{promises[0].future(), promises[2].future()});
  promises[1].set_status({});
  promises[2].set_status({Code::data_loss, "gone"});
  CHECK_FALSE(two.is_ready());
  CHECK(others.status().code == Code::data_loss);
  promises[0].set_status({});
  CHECK((two.is_ready() && two.status().ok()));
}

TEST_CASE("a callback that races with its promise is called once") {
  for (int round = 0; round < 500; ++round) {
    const auto promise = Promise<>::make();
    std::atomic<int> calls = 0;
    {
      const std::jthread setter([&] { promise.set_status({}); });
      promise.future().then([&](const Status&) { ++calls; });
    }
    REQUIRE(calls == 1);
  }
}

}  // namespace
}  // namespace troupe::test
