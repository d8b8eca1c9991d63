#include <condition_variable>
#include <mutex>
#include <thread>

#include "actors/links/tcp_links.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

/// What one end of a link has been told.
class Inbox {
 public:
  Link::Events events(const std::function<void()>& on_arrival = [] {}) {
    return {[=, this](Parcel parcel) {
              on_arrival();
              const std::scoped_lock lock(mutex_);
              parcels_.push_back(std::move(parcel));
              changed_.notify_all();
            },
            [this](Status reason) {
              const std::scoped_lock lock(mutex_);
              lost_ = std::move(reason);
              changed_.notify_all();
            }};
  }

  /// Throws if the link is lost first.
  std::vector<Parcel> await(std::size_t count) {
    std::unique_lock lock(mutex_);
    REQUIRE(changed_.wait_for(lock, std::chrono::seconds(60),
                              [&] { return parcels_.size() >= count || !lost_.ok(); }));
    if (parcels_.size() < count) throw Error(lost_);
    return parcels_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Parcel> parcels_;
  Status lost_;
};

struct TwoNodes {
  TwoNodes() { server->serve({}); }

  LinkPtr dial(std::uint64_t token, Link::Events events) const {
    return client->dial({"127.0.0.1", server->port()}, token, std::move(events));
  }

  Inbox at_server;
  Inbox at_client;
  std::shared_ptr<Links> server = make_tcp_links({.listen = Address{"127.0.0.1"}});
  std::shared_ptr<Links> client = make_tcp_links({});
};

TEST_CASE_FIXTURE(TwoNodes, "a link carries parcels both ways, sent before its other end exists") {
  const Parcel parcel{5, "note", {noise({1 << 21}), floats({}), Tensor::scalar(std::string("x"))}};
  const LinkPtr dialled = dial(42, at_client.events());
  dialled->send(parcel);
  const LinkPtr accepted = server->accept(42, at_server.events());
  accepted->send(at_server.await(1)[0]);
  const Parcel echo = at_client.await(1)[0];
  CHECK(echo.key == 5);
  CHECK(echo.note == "note");
  for (int i = 0; i < 3; ++i) CHECK_SAME(echo.tensors.at(i), parcel.tensors[i]);
}

TEST_CASE_FIXTURE(TwoNodes, "a link keeps the order of sends from its I/O thread and another") {
  // An actor runs on the I/O thread for one message, and on a compute thread for the next.
  constexpr std::uint64_t rounds = 500;
  LinkPtr accepted;
  std::uint64_t sent = 0;
  accepted = server->accept(1, at_server.events([&] {
    accepted->send({sent++});
    std::thread([&] { accepted->send({sent++}); }).join();
  }));
  const LinkPtr dialled = dial(1, at_client.events());
  for (std::uint64_t i = 0; i < rounds; ++i) dialled->send({});
  const std::vector<Parcel> parcels = at_client.await(2 * rounds);
  CHECK(std::ranges::is_sorted(parcels, {}, &Parcel::key));
  at_server.await(rounds);
}

TEST_CASE_FIXTURE(TwoNodes, "dropping one end of a link is reported at the other") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  LinkPtr dialled = dial(1, at_client.events());
  dialled->send({});
  at_server.await(1);
  dialled.reset();
  CHECK_ERROR(at_server.await(2), unavailable, "closed");
}

TEST_CASE_FIXTURE(TwoNodes, "a link is paired only with the holder of its token") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr stranger = dial(2, at_client.events());
  stranger->send({666});
  const LinkPtr expected = dial(1, at_client.events());
  expected->send({7});
  CHECK(at_server.await(1)[0].key == 7);
}

}  // namespace
}  // namespace troupe::test
