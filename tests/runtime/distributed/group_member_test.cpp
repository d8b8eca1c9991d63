#include <thread>

#include "tests/support/ranks.hpp"
#include "tests/support/test_ops.hpp"

// Peers, each with an environment and a context of its own.
namespace troupe::test {
namespace {

struct Peer {
  Peer(const GroupMemberOptions& options, bool shared_memory = true)
      : context(std::in_place,
                Environment({.threads = 1, .peer_timeout = 60s, .shared_memory = shared_memory}),
                ContextOptions{.timeout = 60s}),
        member(std::in_place, *context, options) {}

  std::optional<Context> context;
  std::optional<GroupMember> member;
};

struct ThreePeers {
  explicit ThreePeers(bool shared_memory = true) {
    peers[0].emplace(GroupMemberOptions{"127.0.0.1:0", 0, 3}, shared_memory);
    for (const int rank : {2, 1}) peers.at(rank).emplace(options_of(rank), shared_memory);
  }

  const GroupMember& at(int rank) const { return peers.at(rank).value().member.value(); }
  GroupMemberOptions options_of(int rank) const { return {at(0).address(), rank, 3}; }

  template <class Body>
  auto on_all(const Body& body) const {
    return on_ranks(3, [&](int rank) { return body(at(rank)); });
  }

  void check_sum_works() const {
    for (const auto& sum :
         on_all([](const GroupMember& me) { return me.all_reduce({1 << me.rank()}); })) {
      CHECK_SAME(sum.get(), ints({7}));
    }
  }

  /// Who is there, once a call has succeeded. Calls fail until the group has settled on `size`.
  static Tensor gather_at_size(const GroupMember& me, int name, int size) {
    for (int attempt = 0; attempt < 1'000'000; ++attempt) {
      Tensor names;
      const std::string error = error_of([&] { names = me.all_gather({name}); });
      if (error == "no error" && names.shape()[0] == size) return names;
      if (error.starts_with("DeadlineExceeded")) break;
    }
    return {};
  }

  std::array<std::optional<Peer>, 3> peers;
};

/// Element i is scale * (i % 1000).
Tensor ramp(std::int64_t rows, std::int64_t columns, int scale) {
  return Tensor::build(DType::int32, {rows, columns}, [&](void* memory) {
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      static_cast<std::int32_t*>(memory)[i] = scale * static_cast<int>(i % 1000);
    }
  });
}

TEST_CASE("peers run each collective, from no elements to many chunks") {
  bool shared_memory = true;
  SUBCASE("in shared memory") {}
  SUBCASE("over TCP") {
    shared_memory = false;
  }
  const ThreePeers group(shared_memory);
  for (const std::int64_t columns : {0, 1, 150'001}) {
    const auto results = group.on_all([&](const GroupMember& me) {
      const Tensor own = ramp(3, columns, me.rank() + 1);
      me.barrier();
      return std::array{me.all_reduce(own),   me.all_reduce(own, Reduction::mean),
                        me.broadcast(own, 2), me.reduce_scatter(own, Reduction::minimum),
                        me.all_gather(own),   me.all_to_all(own)};
    });
    const std::array given{ramp(3, columns, 1), ramp(3, columns, 2), ramp(3, columns, 3)};
    for (int rank = 0; rank < 3; ++rank) {
      const auto& [sum, mean, broadcast, scattered, gathered, swapped] = results[rank].get();
      CHECK_SAME(sum, ramp(3, columns, 6));
      CHECK_SAME(mean, given[1]);
      CHECK_SAME(broadcast, given[2]);
      CHECK_SAME(scattered, given[0].rows(rank, 1));
      for (int other = 0; other < 3; ++other) {
        CHECK_SAME(gathered.rows(3 * other, 3), given.at(other));
        CHECK_SAME(swapped.rows(other, 1), given.at(other).rows(rank, 1));
      }
    }
  }
}

TEST_CASE_FIXTURE(ThreePeers, "a send ends once its tensor is received, and needs no third rank") {
  const Tensor texts = Tensor::from(std::vector<std::string>{"", "text"});
  auto sent = std::async(std::launch::async, [&] { at(1).send(texts, 2); });
  CHECK(sent.wait_for(50ms) == std::future_status::timeout);
  CHECK_SAME(at(2).receive(1), texts);
  sent.get();
  const Tensor large = noise({1 << 20});
  sent = std::async(std::launch::async, [&] { at(2).send(large, 1); });
  const Tensor copy = at(1).receive(2);
  CHECK_SAME(copy, large);
  CHECK(copy.data() != large.data());
}

TEST_CASE_FIXTURE(ThreePeers, "a tag pairs one send with one receive, while other calls go on") {
  const auto receive = [&] { return error_of([&] { at(0).receive(1, 7); }); };
  std::array twins{std::async(std::launch::async, receive),
                   std::async(std::launch::async, receive)};
  const auto has_ended = [](const auto& call) {
    return call.wait_for(0s) == std::future_status::ready;
  };
  wait_until([&] { return std::ranges::any_of(twins, has_ended); });
  check_sum_works();
  auto other = std::async(std::launch::async, [&] { at(1).send({8}, 0, 8); });
  CHECK_SAME(at(0).receive(1, 8), ints({8}));
  other.get();
  at(1).send({7}, 0, 7);
  std::array errors{twins[0].get(), twins[1].get()};
  std::ranges::sort(errors);
  CHECK(errors[0] == "InvalidArgument: tag 7 of group 1 is in use");
  CHECK(errors[1] == "no error");
}

TEST_CASE_FIXTURE(ThreePeers, "a cancel fails what waits on every member, and the group goes on") {
  check_sum_works();
  auto waiting = std::async(std::launch::async, [&] { return at(1).receive(2); });
  const std::stop_source source;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(100ms);
    source.request_stop();
  });
  // A token that has fired before the call only refuses it.
  const std::string error = error_of([&] { at(0).barrier({.stop = source.get_token()}); });
  if (error.find("gave up") == std::string::npos)
    CHECK_ERROR(at(0).barrier({.timeout = 1ms}), deadline_exceeded, "");
  CHECK(error.starts_with("Cancelled"));
  CHECK(error_of([&] { waiting.get(); }).find("gave up") != std::string::npos);
  CHECK(error_of([&] { at(2).barrier(); }).find("gave up") != std::string::npos);
  check_sum_works();
}

TEST_CASE_FIXTURE(ThreePeers, "98 elements against 102, or another collective, are told to all") {
  for (const auto& sum : on_all([](const GroupMember& me) {
         return me.all_reduce(noise({me.rank() == 2 ? 98 : 102}));
       })) {
    CHECK_ERROR(sum.get(), invalid_argument,
                at(2).address() + " sent all-reduce (Add, Id) of float32[98]");
  }
  for (const auto& result :
       on_all([](const GroupMember& me) { return me.broadcast({1}, me.rank() / 2); })) {
    CHECK_ERROR(result.get(), invalid_argument, "sent broadcast of int32[1] from rank 1");
  }
  for (const auto& result : on_all([](const GroupMember& me) { return me.broadcast({1}, 3); })) {
    CHECK_ERROR(result.get(), invalid_argument, "rank 3 is outside a group of 3");
  }
  check_sum_works();
}

TEST_CASE_FIXTURE(ThreePeers, "survivors go on without a member, and take it back") {
  check_sum_works();
  peers[1].value().context.reset();
  CHECK_ERROR(at(1).barrier(), cancelled, "the context was destroyed");
  for (const auto& names :
       on_ranks(2, [&](int i) { return gather_at_size(at(2 * i), 2 * i, 2); })) {
    CHECK_SAME(names.get(), ints({0, 2}));
  }
  CHECK(at(2).rank() == 1);
  CHECK(at(2).size() == 2);
  GroupMemberOptions again = options_of(1);
  again.listen = at(1).address();
  peers[1].reset();
  peers[1].emplace(again);
  for (const auto& names : on_ranks(3, [&](int i) { return gather_at_size(at(i), i, 3); })) {
    CHECK_SAME(names.get(), ints({0, 1, 2}));
  }
}

TEST_CASE_FIXTURE(ThreePeers, "when the coordinator's process ends, members fail and stay failed") {
  check_sum_works();
  auto waiting = std::async(std::launch::async, [&] { at(1).barrier(); });
  peers[0].value().context.reset();
  peers[0].reset();
  CHECK_ERROR(waiting.get(), unavailable, "");
  wait_until([&] {
    return error_of([&] { at(2).barrier(); }).starts_with("Unavailable: group 1 has ended");
  });
}

TEST_CASE("a member may leave as soon as it has its last result") {
  for (int round = 0; round < 3; ++round) {
    ThreePeers group;
    const Tensor large = noise({1 << 22});
    for (const auto& result : on_ranks(3, [&](int rank) {
           Tensor copy = group.at(rank).broadcast(large, round);
           group.peers.at(rank).reset();
           return copy;
         })) {
      CHECK_SAME(result.get(), large);
    }
  }
}

TEST_CASE_FIXTURE(ThreePeers, "a member's context runs collective ops under its key") {
  for (int round = 0; round < 2; ++round) {
    check_sum_works();
    for (const auto& ranks : on_ranks(3, [&](int rank) {
           return peers.at(rank)
               .value()
               .context.value()
               .execute("CollectiveGatherV2", {Tensor{rank}, 3, 1, 1})[0]
               .get();
         })) {
      CHECK_SAME(ranks.get(), ints({0, 1, 2}));
    }
  }
}

TEST_CASE_FIXTURE(ThreePeers, "a rank that is taken, out of range or of another group is refused") {
  GroupMemberOptions options = options_of(1);
  CHECK_ERROR(Peer(options), invalid_argument, "its slot is taken by rank 1 at " + at(1).address());
  options.size = 4;
  CHECK_ERROR(Peer(options), invalid_argument, "size 4, but the group has key 1 and size 3");
  CHECK_ERROR(Peer(options_of(3)), invalid_argument, "rank 3 is outside a group of 3");
  CHECK_ERROR(Peer({"0.0.0.0:0"}), invalid_argument, "set 'advertise'");
  CHECK_ERROR(Peer({.coordinator = "127.0.0.1:0", .listen = "0.0.0.0:0"}), permission_denied,
              "not loopback");
  check_sum_works();
}

TEST_CASE("a member waits for a rank 0 that starts late, but not beyond its timeout") {
  const std::string address = Peer({"127.0.0.1:0"}).member.value().address();
  CHECK_ERROR(Peer({.coordinator = address, .rank = 1, .size = 2, .timeout = 2s}), unavailable,
              "cannot reach rank 0 at " + address);
  for (const auto& sum : on_ranks(2, [&](int rank) {
         if (rank == 0) std::this_thread::sleep_for(200ms);
         return Peer({address, rank, 2}).member.value().all_reduce({rank + 1});
       })) {
    CHECK_SAME(sum.get(), ints({3}));
  }
}

}  // namespace
}  // namespace troupe::test
