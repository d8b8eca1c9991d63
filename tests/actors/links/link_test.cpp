#include <sys/socket.h>

#include <condition_variable>
#include <fstream>
#include <mutex>
#include <thread>

#include "actors/links/link_state.hpp"
#include "actors/links/link_thread.hpp"
#include "actors/links/tcp_transport.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

/// What one end of a link has been told.
class Inbox {
 public:
  Link::Events events(const std::function<void()>& on_arrival = [] {}) {
    return {[=, this](Packet packet) {
              on_arrival();
              const std::scoped_lock lock(mutex_);
              packets_.push_back(std::move(packet));
              changed_.notify_all();
            },
            [this](Status reason) {
              const std::scoped_lock lock(mutex_);
              lost_ = std::move(reason);
              changed_.notify_all();
            }};
  }

  /// Throws if the link is lost first.
  std::vector<Packet> await(std::size_t count) {
    std::unique_lock lock(mutex_);
    REQUIRE(changed_.wait_for(lock, std::chrono::seconds(60),
                              [&] { return packets_.size() >= count || !lost_.ok(); }));
    if (packets_.size() < count) throw Error(lost_);
    return packets_;
  }

  /// Empties it, once it has something.
  std::vector<Packet> take() {
    await(1);
    const std::scoped_lock lock(mutex_);
    return std::exchange(packets_, {});
  }

  std::size_t size() {
    const std::scoped_lock lock(mutex_);
    return packets_.size();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Packet> packets_;
  Status lost_;
};

/// Runs its test twice: with shared memory, and with a server that declines it.
struct TwoEnds {
  explicit TwoEnds(std::chrono::seconds peer_timeout = std::chrono::seconds(60)) {
    SUBCASE("in shared memory") {
      is_shared = true;
    }
    SUBCASE("over TCP") {}
    server = make_tcp_transport(
        {.listen = Address{"127.0.0.1"}, .peer_timeout = peer_timeout, .shares_memory = is_shared});
    client = make_tcp_transport({.peer_timeout = peer_timeout});
    server->serve({});
  }

  LinkPtr connect(std::uint64_t token, Link::Events events) const {
    return client->connect({"127.0.0.1", server->port()}, token, std::move(events));
  }

  bool is_shared = false;
  Inbox at_server;
  Inbox at_client;
  std::shared_ptr<Transport> server;
  std::shared_ptr<Transport> client;
};

struct ShortTimeout : TwoEnds {
  ShortTimeout() : TwoEnds(std::chrono::seconds(1)) {}
};

TEST_CASE_FIXTURE(TwoEnds, "a link carries packets both ways, sent before its other end exists") {
  const Packet packet{5, "note", {noise({1 << 21}), floats({}), Tensor::scalar(std::string("x"))}};
  const LinkPtr client_end = connect(42, at_client.events());
  client_end->send(packet);
  const LinkPtr accepted = server->accept(42, at_server.events());
  accepted->send(at_server.await(1)[0]);
  const Packet echo = at_client.await(1)[0];
  CHECK(echo.key == 5);
  CHECK(echo.header == "note");
  for (int i = 0; i < 3; ++i) CHECK_SAME(echo.tensors.at(i), packet.tensors[i]);
  CHECK(client_end->is_shared_memory() == is_shared);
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
  const LinkPtr client_end = connect(1, at_client.events());
  for (std::uint64_t i = 0; i < rounds; ++i) client_end->send({});
  const std::vector<Packet> packets = at_client.await(2 * rounds);
  CHECK(std::ranges::is_sorted(packets, {}, &Packet::key));
  at_server.await(rounds);
}

TEST_CASE_FIXTURE(TwoEnds, "dropping one end of a link is reported at the other") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  LinkPtr client_end = connect(1, at_client.events());
  client_end->send({});
  at_server.await(1);
  client_end.reset();
  CHECK_ERROR(at_server.await(2), unavailable, "closed");
}

TEST_CASE_FIXTURE(TwoEnds, "a link is paired only with the holder of its token") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr stranger = connect(2, at_client.events());
  stranger->send({666});
  const LinkPtr expected = connect(1, at_client.events());
  expected->send({7});
  CHECK(at_server.await(1)[0].key == 7);
}

TEST_CASE_FIXTURE(TwoEnds, "many senders' packets all come, each sender's in order") {
  constexpr std::uint64_t senders = 3;
  constexpr std::uint64_t rounds = 3000;
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr client_end = connect(1, at_client.events());
  const Tensor values = noise({50'000});
  const auto part = [&](std::uint64_t round) {
    return values.rows(0, static_cast<std::int64_t>(round % 100 == 0 ? 50'000 : round % 7));
  };
  client_end->send({});
  at_server.take();
  std::vector<std::jthread> threads;
  for (std::uint64_t sender = 0; sender < senders; ++sender) {
    threads.emplace_back([&, sender] {
      for (std::uint64_t i = 0; i < rounds; ++i)
        client_end->send({(i * senders) + sender, "", {part(i)}});
    });
  }
  std::array<std::uint64_t, senders> next{};
  for (const Packet& packet : at_server.await(senders * rounds)) {
    const std::uint64_t round = next.at(packet.key % senders)++;
    REQUIRE(packet.key / senders == round);
    CHECK_SAME(packet.tensors.at(0), part(round));
  }
}

TEST_CASE_FIXTURE(TwoEnds, "a waiter may poll a link, which goes on when it stops") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr client_end = connect(1, at_client.events());
  for (std::uint64_t key = 0; key < 200; ++key) {
    accepted->send({key});
    for (int i = 0; i < 50 && at_client.size() == 0; ++i) client_end->poll();
    client_end->stop_polling(true);
    CHECK(at_client.take().at(0).key == key);
  }
  client_end->poll();
  client_end->stop_polling(false);
  accepted->send({7});
  CHECK(at_client.take().at(0).key == 7);
  client_end->poll();
  client_end->stop_polling(false);
  client_end->send({8, "", {noise({1 << 22})}});
  CHECK(at_server.take().at(0).key == 8);
}

TEST_CASE_FIXTURE(TwoEnds, "a link lives on after a packet that its budget has no room for") {
  Link::Events events = at_server.events();
  events.budget = std::make_shared<MemoryBudget>(1 << 20);
  const LinkPtr accepted = server->accept(1, events);
  const LinkPtr client_end = connect(1, at_client.events());
  client_end->send({1, "vast", {noise({1 << 20})}});
  client_end->send({2, "", {noise({1 << 16})}});
  const std::vector<Packet> packets = at_server.await(2);
  CHECK(packets[0].header == "vast");
  CHECK_ERROR(throw Error(packets[0].drop_status), resource_exhausted, "memory limit");
  CHECK_SAME(packets[1].tensors.at(0), noise({1 << 16}));
  CHECK(events.budget->used() == 1 << 18);
}

TEST_CASE_FIXTURE(ShortTimeout, "3 GiB reach a slow peer in bounded memory, and nobody is lost" *
                                    doctest::test_suite("measured")) {
  constexpr std::size_t packet_bytes = 4 << 20;
  constexpr std::size_t count = (std::size_t{3} << 30) / packet_bytes;
  Link::Events events = at_server.events();
  // A packet beyond this budget would arrive without its tensors.
  events.budget = std::make_shared<MemoryBudget>((2 * FrameHeader::window) + (2 * packet_bytes));
  events.is_paced = true;
  const LinkPtr accepted = server->accept(1, events);
  const LinkPtr client_end = connect(1, at_client.events());
  const Tensor values = noise({packet_bytes / sizeof(float)});
  for (std::size_t i = 0; i < count; ++i) client_end->send({i, "", {values}});
  at_server.await(1);
  std::this_thread::sleep_for(std::chrono::milliseconds(1600));
  for (std::size_t next = 0; next < count;) {
    for (const Packet& packet : at_server.take()) {
      REQUIRE(packet.key == next++);
      REQUIRE(packet.drop_status.ok());
      if (next == count) CHECK_SAME(packet.tensors.at(0), values);
    }
  }
  accepted->send({1});
  CHECK(at_client.await(1)[0].key == 1);
}

TEST_CASE_FIXTURE(TwoEnds, "a link leaves no name in /dev/shm") {
  const LinkPtr accepted = server->accept(1, at_server.events());
  const LinkPtr client_end = connect(1, at_client.events());
  client_end->send({});
  at_server.await(1);
  std::ifstream maps("/proc/self/maps");
  const std::string text(std::istreambuf_iterator<char>(maps), {});
  CHECK(text.find("/dev/shm") == std::string::npos);
  CHECK((text.find("/memfd:troupe-link") != std::string::npos) == is_shared);
}

TEST_CASE("a link notices a peer that is silent, though its socket is open") {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const UniqueFd frozen(ends[1]);
  Inbox inbox;
  LinkThread thread;
  const auto state = std::make_shared<LinkState>(thread, inbox.events(), std::chrono::seconds(1));
  SUBCASE("in shared memory") {
    state->open(shared_memory_stream(UniqueFd(ends[0]), create_ring_memory(), true));
  }
  SUBCASE("over a socket") {
    state->open(socket_stream(UniqueFd(ends[0])));
  }
  std::array packets{Packet{1, "", {noise({1 << 20})}}};
  state->send(packets);
  CHECK_ERROR(inbox.await(1), unavailable, "silent for 1 s");
}

}  // namespace
}  // namespace troupe::test
