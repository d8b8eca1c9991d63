#include <cstring>
#include <map>
#include <random>

#include "tests/actors/collectives/simulated_gpus.hpp"
#include "tests/simulation/simulation.hpp"
#include "tests/support/check.hpp"
#include "tests/support/seeds.hpp"

// Members go through a script of collectives again and again, and start over after each failure,
// while links stall and break, time jumps and nodes die. TROUPE_SEEDS sets the number of runs.
namespace troupe::test {
namespace {

using namespace std::chrono_literals;
using Kind = Collective::Kind;
using Numbers = std::vector<std::int64_t>;

enum class Action {
  exchange_ids,
  reduce,
  step,
  broadcast,
  gather,
  scatter,
  all_to_all,
  barrier,
  send_receive
};
constexpr int action_count = 9;

/// Two all-reduces side by side, and a third of the first one's result.
Graph training_step() {
  Graph graph;
  const Value x = graph.add_parameter("x");
  const Value size = graph.add_parameter("size");
  const auto reduce = [&](Value value, int key) {
    return graph.add(
        {"reduce",
         "CollectiveReduceV2",
         {value, size, graph.add_constant("group", Tensor::scalar(Simulation::group_key)),
          graph.add_constant("key", Tensor::scalar(key))},
         {{"merge_op", "Add"}, {"final_op", "Id"}}});
  };
  const Value first = reduce(x, 1);
  graph.results = {reduce(x, 2), reduce(first, 3)};
  return graph;
}

class FaultyRun {
 public:
  FaultyRun(unsigned seed, bool has_gpus)
      : random_(seed),
        members_(1 + below(below(8) == 0 ? 17 : 5)),
        width_(below(16) == 0 ? 9000 / std::ssize(members_) + 1 : 1),
        gpus_(has_gpus ? static_cast<int>(members_.size()) : 0, seed),
        world_(static_cast<int>(members_.size()), seed, 1 + below(3)) {
    for (int i = 0; i < 3; ++i) script_.push_back(static_cast<Action>(1 + below(action_count - 1)));
    if (!has_gpus) return;
    host_odds_ = below(2) == 0 ? 8 : 1000;
    if (below(8) == 0) gpus_.set_identity(0, below(3));
  }

  void run() {
    const int rounds = 4 + below(40);
    for (int round = 0; round < rounds; ++round) {
      if (below(8) == 0) cause_a_fault();
      advance_members(2);
      world_.run(below(12 * static_cast<int>(members_.size())));
    }
    gpus_.clear_faults();
    // Whatever has happened, the survivors must get through the script together.
    first_faultless_pass_ = last_pass_id_ + 1;
    for (int seconds = 0, rounds_left = 10'000; !have_recovered(); --rounds_left) {
      REQUIRE((seconds < 30 && rounds_left > 0));
      if (advance_members(1) || world_.run(1)) {
        world_.run();
      } else {
        world_.stall(1s);
        ++seconds;
      }
    }
    world_.pass(6s);
    for (const Member& member : members_) REQUIRE((!member.call || member.call->has_value()));
    // Nothing is left on a GPU, but the communicators of an epoch that goes on.
    REQUIRE(gpus_.unfinished() == 0);
    REQUIRE(gpus_.communicators() <= std::ranges::count(members_, false, &Member::is_dead));
  }

  int launches() const { return gpus_.launches(); }

  int failures() const { return failures_; }

 private:
  struct Member {
    bool is_dead = false;
    std::size_t position = 0;
    /// Identifies this pass through the script. No two passes of any members share an id.
    std::int64_t pass_id = 0;
    /// The pass ids of all members of this pass, by rank.
    Numbers group;
    Simulation::Result call;
    bool has_recovered = false;
  };

  int below(int bound) { return static_cast<int>(random_() % bound); }

  void cause_a_fault() {
    const int victim = below(static_cast<int>(members_.size()));
    if (host_odds_ > 0 && below(3) == 0) return gpus_.break_next_launch(victim);
    switch (below(4)) {
      case 0: return world_.silence_a_link(std::chrono::seconds(1 + below(8)));
      case 1: return world_.stall(std::chrono::milliseconds(below(7000)));
      case 2: return world_.pass(std::chrono::seconds(below(6)));
      default: members_[victim].is_dead = true; world_.kill(victim);
    }
  }

  bool have_recovered() const {
    return std::ranges::all_of(members_,
                               [](const Member& m) { return m.is_dead || m.has_recovered; });
  }

  /// Each member takes its result and makes its next call, with a chance of one in `odds`.
  bool advance_members(int odds) {
    bool has_called = false;
    for (int node = 0; node < std::ssize(members_); ++node) {
      Member& member = members_[node];
      if ((member.call && !member.call->has_value()) || below(odds) != 0) continue;
      if (member.call) take(member, std::exchange(member.call, {})->value());
      if (member.is_dead) continue;
      if (member.position == 0) member.pass_id = ++last_pass_id_;
      member.call = start(node, member);
      has_called = true;
    }
    return has_called;
  }

  static int rank_of(const Member& member) {
    return static_cast<int>(std::ranges::find(member.group, member.pass_id) - member.group.begin());
  }

  /// `rows` rows of a tensor whose element i is start + step * i.
  Tensor ramp(std::int64_t start, std::int64_t step, std::int64_t rows) const {
    return Tensor::build(DType::int64, {rows, width_}, [&](void* memory) {
      for (std::int64_t i = 0; i < rows * width_; ++i) {
        static_cast<std::int64_t*>(memory)[i] = start + (step * i);
      }
    });
  }

  static std::int64_t start_of(std::int64_t pass_id, std::size_t position) {
    return pass_id * pass_id * 1000 * static_cast<std::int64_t>(position);
  }

  Simulation::Result start(int node, const Member& member) {
    const int size = static_cast<int>(member.group.size());
    const Action action = script_[member.position];
    const Tensor value = action == Action::exchange_ids
                             ? Tensor{member.pass_id}
                             : ramp(start_of(member.pass_id, member.position), 1, size);
    Collective request{.value = value, .type = type_of(value)};
    switch (action) {
      case Action::step: return world_.call(node, step_, {value, Tensor::scalar(size)}, 5s);
      case Action::reduce: break;
      case Action::exchange_ids:
      case Action::gather: request.kind = Kind::all_gather; break;
      case Action::scatter: request.kind = Kind::reduce_scatter; break;
      case Action::all_to_all: request.kind = Kind::all_to_all; break;
      case Action::barrier: request.kind = Kind::barrier; break;
      case Action::broadcast:
        request.kind = Kind::broadcast;
        request.peer = size - 1;
        break;
      case Action::send_receive: request = send_receive(std::move(request), member); break;
    }
    if (host_odds_ > 0 && action != Action::barrier && action != Action::send_receive &&
        below(host_odds_) > 0) {
      request = gpus_.place(node, std::move(request), world_.runner());
    }
    return world_.enter(node, std::move(request), 5s);
  }

  /// Ranks pair off from the outside in, and the lower one sends. One in the middle stays out.
  static Collective send_receive(Collective request, const Member& member) {
    const int rank = rank_of(member);
    request.peer = static_cast<int>(member.group.size()) - 1 - rank;
    request.kind = rank < request.peer ? Kind::send : Kind::receive;
    request.instance_key = 0;
    return request;
  }

  void take(Member& member, const Outcome& outcome) {
    if (!outcome.status.ok()) {
      INFO(outcome.status.message);
      REQUIRE(outcome.status.code != Code::internal);
      ++failures_;
      member.position = 0;
      return;
    }
    check(member, outcome.outputs);
    do {
      member.position = (member.position + 1) % script_.size();
    } while (script_[member.position] == Action::send_receive &&
             2 * rank_of(member) + 1 == std::ssize(member.group));
    if (member.position != 0 || first_faultless_pass_ == 0) return;
    member.has_recovered =
        member.has_recovered ||
        (member.pass_id >= first_faultless_pass_ &&
         std::ssize(member.group) == std::ranges::count(members_, false, &Member::is_dead));
  }

  void check_group(Member& member, const Tensor& pass_ids) {
    member.group.assign(pass_ids.values<std::int64_t>().begin(),
                        pass_ids.values<std::int64_t>().end());
    REQUIRE(std::ranges::count(member.group, member.pass_id) == 1);
    for (const std::int64_t pass_id : member.group) {
      REQUIRE(groups_.try_emplace(pass_id, member.group).first->second == member.group);
    }
  }

  void check(Member& member, const std::vector<Tensor>& results) {
    const Tensor& result = results.at(0);
    const Action action = script_[member.position];
    if (action == Action::exchange_ids) return check_group(member, result);
    const std::int64_t size = std::ssize(member.group);
    const std::int64_t own_row = rank_of(member) * width_;
    const auto start = [&](std::int64_t rank) {
      return start_of(member.group[rank], member.position);
    };
    std::int64_t total = 0;
    for (int rank = 0; rank < size; ++rank) total += start(rank);
    const auto expect = [](const Tensor& actual, const Tensor& expected) {
      REQUIRE(type_of(actual) == type_of(expected));
      REQUIRE(std::memcmp(actual.data(), expected.data(), expected.byte_size()) == 0);
    };
    if (action == Action::reduce || action == Action::step) expect(result, ramp(total, size, size));
    if (action == Action::step) expect(results.at(1), ramp(total * size, size * size, size));
    if (action == Action::broadcast) expect(result, ramp(start(size - 1), 1, size));
    if (action == Action::scatter) expect(result, ramp(total + (size * own_row), size, 1));
    if (action == Action::send_receive && 2 * rank_of(member) >= size) {
      expect(result, ramp(start(size - 1 - rank_of(member)), 1, size));
    }
    for (int rank = 0; rank < size; ++rank) {
      if (action == Action::gather)
        expect(result.rows(rank * size, size), ramp(start(rank), 1, size));
      if (action == Action::all_to_all)
        expect(result.rows(rank, 1), ramp(start(rank) + own_row, 1, 1));
    }
  }

  std::mt19937 random_;
  std::vector<Member> members_;
  /// The length of a row. A wide one makes all-reduces go round a ring.
  std::int64_t width_;
  SimulatedGpus gpus_;
  /// With GPUs, one call in so many is on the host all the same.
  int host_odds_ = 0;
  Simulation world_;
  std::vector<Action> script_{Action::exchange_ids};
  Graph step_ = training_step();
  std::int64_t last_pass_id_ = 0;
  std::int64_t first_faultless_pass_ = 0;
  /// The group that each pass has been seen in.
  std::map<std::int64_t, Numbers> groups_;
  int failures_ = 0;
};

void run_seeds(bool has_gpus) {
  const auto seeds = wanted_seeds(500);
  unsigned with_failures = 0;
  unsigned with_launches = 0;
  for (const unsigned seed : seeds) {
    INFO("seed ", seed);
    FaultyRun faulty(seed, has_gpus);
    faulty.run();
    if (faulty.failures() > 0) ++with_failures;
    if (faulty.launches() > 0) ++with_launches;
  }
  if (seeds.size() == 1) return;
  CHECK(with_failures > seeds.size() / 4);
  CHECK((with_launches > seeds.size() / 4) == has_gpus);
}

TEST_CASE("under random faults every call ends, no value is wrong, and survivors agree") {
  run_seeds(false);
}

TEST_CASE("every call ends and no value is wrong when GPU launches fail, hang or give garbage") {
  run_seeds(true);
}

}  // namespace
}  // namespace troupe::test
