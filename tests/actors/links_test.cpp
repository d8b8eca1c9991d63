#include <sys/socket.h>

#include <condition_variable>
#include <fstream>
#include <mutex>
#include <thread>

#include "actors/links/channel.hpp"
#include "actors/links/link_thread.hpp"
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

  /// Empties it, once it has something.
  std::vector<Parcel> take() {
    await(1);
    const std::scoped_lock lock(mutex_);
    return std::exchange(parcels_, {});
  }

  std::size_t size() {
    const std::scoped_lock lock(mutex_);
    return parcels_.size();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Parcel> parcels_;
  Status lost_;
};

/// Runs its test twice: with shared memory, and with a server that declines it.
struct TwoEnds {
  explicit TwoEnds(std::chrono::seconds peer_timeout = std::chrono::seconds(60)) {
    SUBCASE("in shared memory") {
      is_shared = true;
    }
    SUBCASE("over TCP") {}
    server = make_tcp_links(
        {.listen = Address{"127.0.0.1"}, .peer_timeout = peer_timeout, .shares_memory = is_shared});
    client = make_tcp_links({.peer_timeout = peer_timeout});
    server->serve({});
  }

  LinkPtr dial(std::uint64_t token, Link::Events events) const {
    return client->dial({"127.0.0.1", server->port()}, token, std::move(events));
  }

  bool is_shared = false;
  Inbox at_server;
  Inbox at_client;
  std::shared_ptr<Links> server;
  std::shared_ptr<Links> client;
};

struct ImpatientNodes : TwoEnds {
  ImpatientNodes() : TwoEnds(std::chrono::seconds(1)) {}
};

TEST_CASE_FIXTURE(TwoEnds, "a link carries parcels both ways, sent before its other end exists") {
  const Parcel parcel{5, "note", {noise({1 << 21}), floats({}), Tensor::scalar(std::string("x"))}};
  const LinkPtr dialled = dial(42, at_client.events());
  dialled->send(parcel);
  const LinkPtr accepted = server->accept(42, at_server.events());
  accepted->send(at_server.await(1)[0]);
  const Parcel echo = at_client.await(1)[0];
  CHECK(echo.key == 5);
  CHECK(echo.note == "note");
  for (int i = 0; i < 3; ++i) CHECK_SAME(echo.tensors.at(i), parcel.tensors[i]);
  CHECK(dialled->is_shared_memory() == is_shared);
  CHECK(accepted->is_shared_memory() == is_shared);
}

TEST_CASE_FIXTURE(TwoEnds, "a link keeps the order of sends from its I/O thread and another") {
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

TEST_CASE_FIXTURE(TwoEnds, "dropping one end of a link is reported at the other") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  LinkPtr dialled = dial(1, at_client.events());
  dialled->send({});
  at_server.await(1);
  dialled.reset();
  CHECK_ERROR(at_server.await(2), unavailable, "closed");
}

TEST_CASE_FIXTURE(TwoEnds, "a link is paired only with the holder of its token") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr stranger = dial(2, at_client.events());
  stranger->send({666});
  const LinkPtr expected = dial(1, at_client.events());
  expected->send({7});
  CHECK(at_server.await(1)[0].key == 7);
}

TEST_CASE_FIXTURE(TwoEnds, "many senders' parcels all come, each sender's in order") {
  constexpr std::uint64_t senders = 3;
  constexpr std::uint64_t rounds = 3000;
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr dialled = dial(1, at_client.events());
  const Tensor values = noise({50'000});
  const auto part = [&](std::uint64_t round) {
    return values.rows(0, static_cast<std::int64_t>(round % 100 == 0 ? 50'000 : round % 7));
  };
  dialled->send({});
  at_server.take();
  std::vector<std::jthread> threads;
  for (std::uint64_t sender = 0; sender < senders; ++sender) {
    threads.emplace_back([&, sender] {
      for (std::uint64_t i = 0; i < rounds; ++i)
        dialled->send({(i * senders) + sender, "", {part(i)}});
    });
  }
  std::array<std::uint64_t, senders> next{};
  for (const Parcel& parcel : at_server.await(senders * rounds)) {
    const std::uint64_t round = next.at(parcel.key % senders)++;
    REQUIRE(parcel.key / senders == round);
    CHECK_SAME(parcel.tensors.at(0), part(round));
  }
}

TEST_CASE_FIXTURE(TwoEnds, "a waiter may poll a link, which goes on when it stops") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr dialled = dial(1, at_client.events());
  for (std::uint64_t key = 0; key < 200; ++key) {
    accepted->send({key});
    for (int i = 0; i < 50 && at_client.size() == 0; ++i) dialled->poll();
    dialled->rest(true);
    CHECK(at_client.take().at(0).key == key);
  }
  dialled->poll();
  dialled->rest(false);
  accepted->send({7});
  CHECK(at_client.take().at(0).key == 7);
  dialled->poll();
  dialled->rest(false);
  dialled->send({8, "", {noise({1 << 22})}});
  CHECK(at_server.take().at(0).key == 8);
}

TEST_CASE_FIXTURE(TwoEnds, "a link lives on after a parcel that its budget has no room for") {
  Link::Events events = at_server.events();
  events.budget = std::make_shared<MemoryBudget>(1 << 20);
  const LinkPtr accepted = server->accept(1, events);
  const LinkPtr dialled = dial(1, at_client.events());
  dialled->send({1, "vast", {noise({1 << 20})}});
  dialled->send({2, "", {noise({1 << 16})}});
  const std::vector<Parcel> parcels = at_server.await(2);
  CHECK(parcels[0].note == "vast");
  CHECK_ERROR(throw Error(parcels[0].refusal), resource_exhausted, "memory limit");
  CHECK_SAME(parcels[1].tensors.at(0), noise({1 << 16}));
  CHECK(events.budget->used() == 1 << 18);
}

TEST_CASE_FIXTURE(ImpatientNodes,
                  "N3: 3 GiB reach a slow peer in bounded memory, and nobody is lost" *
                      doctest::test_suite("measured")) {
  constexpr std::size_t parcel_bytes = 4 << 20;
  constexpr std::size_t count = (std::size_t{3} << 30) / parcel_bytes;
  Link::Events events = at_server.events();
  // Whatever exceeded this would come as a refusal.
  events.budget = std::make_shared<MemoryBudget>((2 * FrameHeader::window) + (2 * parcel_bytes));
  events.is_paced = true;
  const LinkPtr accepted = server->accept(1, events);
  const LinkPtr dialled = dial(1, at_client.events());
  const Tensor values = noise({parcel_bytes / sizeof(float)});
  for (std::size_t i = 0; i < count; ++i) dialled->send({i, "", {values}});
  at_server.await(1);
  std::this_thread::sleep_for(std::chrono::milliseconds(1600));
  for (std::size_t next = 0; next < count;) {
    for (const Parcel& parcel : at_server.take()) {
      REQUIRE(parcel.key == next++);
      REQUIRE(parcel.refusal.ok());
      if (next == count) CHECK_SAME(parcel.tensors.at(0), values);
    }
  }
  accepted->send({1});
  CHECK(at_client.await(1)[0].key == 1);
}

TEST_CASE_FIXTURE(TwoEnds, "a link leaves no name in /dev/shm") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr dialled = dial(1, at_client.events());
  dialled->send({});
  at_server.await(1);
  std::ifstream maps("/proc/self/maps");
  const std::string text(std::istreambuf_iterator<char>(maps), {});
  CHECK(text.find("/dev/shm") == std::string::npos);
  CHECK((text.find("/memfd:troupe-link") != std::string::npos) == is_shared);
}

TEST_CASE("a link notices a peer that is silent, though its socket is open") {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const Descriptor frozen(ends[1]);
  Inbox inbox;
  LinkThread thread;
  const auto channel = std::make_shared<Channel>(thread, inbox.events(), std::chrono::seconds(1));
  SUBCASE("in shared memory") {
    channel->open(memory_pipe(Descriptor(ends[0]), make_pipe_memory(), true));
  }
  SUBCASE("over a socket") {
    channel->open(socket_pipe(Descriptor(ends[0])));
  }
  std::array parcels{Parcel{1, "", {noise({1 << 20})}}};
  channel->send(parcels);
  CHECK_ERROR(inbox.await(1), unavailable, "silent for 1 s");
}

}  // namespace
}  // namespace troupe::test
