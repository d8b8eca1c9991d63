#include <cstring>
#include <map>
#include <random>

#include "tests/actors/collectives/simulated_gpus.hpp"
#include "tests/actors/simulation.hpp"
#include "tests/support/check.hpp"
#include "tests/support/seeds.hpp"

// Members go through a script of collectives again and again, and start over after each failure,
// while links stall and break, time jumps and nodes die. TROUPE_SEEDS sets the number of runs.
namespace troupe::test {
namespace {

using namespace std::chrono_literals;
using Kind = Collective::Kind;
using Numbers = std::vector<std::int64_t>;

enum class Turn { meet, reduce, step, broadcast, gather, scatter, swap, barrier, pass_on };
constexpr int turns = 9;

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

class Ordeal {
 public:
  Ordeal(unsigned seed, bool has_cards)
      : random_(seed),
        members_(1 + below(below(8) == 0 ? 17 : 5)),
        width_(below(16) == 0 ? 9000 / std::ssize(members_) + 1 : 1),
        cards_(has_cards ? static_cast<int>(members_.size()) : 0, seed),
        world_(static_cast<int>(members_.size()), seed, 1 + below(3)) {
    for (int i = 0; i < 3; ++i) script_.push_back(static_cast<Turn>(1 + below(turns - 1)));
    if (!has_cards) return;
    host_odds_ = below(2) == 0 ? 8 : 1000;
    if (below(8) == 0) cards_.set_identity(0, below(3));
  }

  void run() {
    const int rounds = 4 + below(40);
    for (int round = 0; round < rounds; ++round) {
      if (below(8) == 0) cause_a_fault();
      tend_members(2);
      world_.run(below(12 * static_cast<int>(members_.size())));
    }
    cards_.calm_down();
    // Whatever has happened, the survivors must get through the script together.
    first_calm_ticket_ = last_ticket_ + 1;
    for (int seconds = 0, rounds_left = 10'000; !have_recovered(); --rounds_left) {
      REQUIRE((seconds < 30 && rounds_left > 0));
      if (tend_members(1) || world_.run(1)) {
        world_.run();
      } else {
        world_.stall(1s);
        ++seconds;
      }
    }
    world_.pass(6s);
    for (const Member& member : members_) REQUIRE((!member.call || member.call->has_value()));
    // Nothing is left on a card, but the communicators of an epoch that goes on.
    REQUIRE(cards_.unfinished() == 0);
    REQUIRE(cards_.communicators() <= std::ranges::count(members_, false, &Member::is_dead));
  }

  int launches() const { return cards_.launches(); }

  int failures() const { return failures_; }

 private:
  struct Member {
    bool is_dead = false;
    std::size_t position = 0;
    /// Numbers this pass through the script. No two passes of any members share one.
    std::int64_t ticket = 0;
    /// Those of all members of the pass, by rank.
    Numbers party;
    Simulation::Result call;
    bool has_recovered = false;
  };

  int below(int bound) { return static_cast<int>(random_() % bound); }

  void cause_a_fault() {
    const int victim = below(static_cast<int>(members_.size()));
    if (host_odds_ > 0 && below(3) == 0) return cards_.spoil_next_launch(victim);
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

  /// Each takes its result and makes its next call, with a chance of one in `odds`.
  bool tend_members(int odds) {
    bool has_called = false;
    for (int node = 0; node < std::ssize(members_); ++node) {
      Member& member = members_[node];
      if ((member.call && !member.call->has_value()) || below(odds) != 0) continue;
      if (member.call) take(member, std::exchange(member.call, {})->value());
      if (member.is_dead) continue;
      if (member.position == 0) member.ticket = ++last_ticket_;
      member.call = start(node, member);
      has_called = true;
    }
    return has_called;
  }

  static int rank_of(const Member& member) {
    return static_cast<int>(std::ranges::find(member.party, member.ticket) - member.party.begin());
  }

  /// `rows` rows of a tensor whose element i is start + step * i.
  Tensor ramp(std::int64_t start, std::int64_t step, std::int64_t rows) const {
    return Tensor::build(DType::int64, {rows, width_}, [&](void* memory) {
      for (std::int64_t i = 0; i < rows * width_; ++i) {
        static_cast<std::int64_t*>(memory)[i] = start + (step * i);
      }
    });
  }

  static std::int64_t start_of(std::int64_t ticket, std::size_t position) {
    return ticket * ticket * 1000 * static_cast<std::int64_t>(position);
  }

  Simulation::Result start(int node, const Member& member) {
    const int size = static_cast<int>(member.party.size());
    const Turn turn = script_[member.position];
    const Tensor value = turn == Turn::meet
                             ? Tensor{member.ticket}
                             : ramp(start_of(member.ticket, member.position), 1, size);
    Collective request{.value = value, .type = type_of(value)};
    switch (turn) {
      case Turn::step: return world_.call(node, step_, {value, Tensor::scalar(size)}, 5s);
      case Turn::reduce: break;
      case Turn::meet:
      case Turn::gather: request.kind = Kind::all_gather; break;
      case Turn::scatter: request.kind = Kind::reduce_scatter; break;
      case Turn::swap: request.kind = Kind::all_to_all; break;
      case Turn::barrier: request.kind = Kind::barrier; break;
      case Turn::broadcast:
        request.kind = Kind::broadcast;
        request.peer = size - 1;
        break;
      case Turn::pass_on: request = pass_on(std::move(request), member); break;
    }
    if (host_odds_ > 0 && turn != Turn::barrier && turn != Turn::pass_on && below(host_odds_) > 0) {
      request = cards_.place(node, std::move(request), world_.runner());
    }
    return world_.enter(node, std::move(request), 5s);
  }

  /// Ranks pair off from the outside in, and the lower one sends. One in the middle stays out.
  static Collective pass_on(Collective request, const Member& member) {
    const int rank = rank_of(member);
    request.peer = static_cast<int>(member.party.size()) - 1 - rank;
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
    check(member, outcome.answer.tensors);
    do {
      member.position = (member.position + 1) % script_.size();
    } while (script_[member.position] == Turn::pass_on &&
             2 * rank_of(member) + 1 == std::ssize(member.party));
    if (member.position != 0 || first_calm_ticket_ == 0) return;
    member.has_recovered =
        member.has_recovered ||
        (member.ticket >= first_calm_ticket_ &&
         std::ssize(member.party) == std::ranges::count(members_, false, &Member::is_dead));
  }

  void check_party(Member& member, const Tensor& tickets) {
    member.party.assign(tickets.values<std::int64_t>().begin(),
                        tickets.values<std::int64_t>().end());
    REQUIRE(std::ranges::count(member.party, member.ticket) == 1);
    for (const std::int64_t ticket : member.party) {
      REQUIRE(parties_.try_emplace(ticket, member.party).first->second == member.party);
    }
  }

  void check(Member& member, const std::vector<Tensor>& results) {
    const Tensor& result = results.at(0);
    const Turn turn = script_[member.position];
    if (turn == Turn::meet) return check_party(member, result);
    const std::int64_t size = std::ssize(member.party);
    const std::int64_t own_row = rank_of(member) * width_;
    const auto start = [&](std::int64_t rank) {
      return start_of(member.party[rank], member.position);
    };
    std::int64_t total = 0;
    for (int rank = 0; rank < size; ++rank) total += start(rank);
    const auto expect = [](const Tensor& actual, const Tensor& expected) {
      REQUIRE(type_of(actual) == type_of(expected));
      REQUIRE(std::memcmp(actual.data(), expected.data(), expected.byte_size()) == 0);
    };
    if (turn == Turn::reduce || turn == Turn::step) expect(result, ramp(total, size, size));
    if (turn == Turn::step) expect(results.at(1), ramp(total * size, size * size, size));
    if (turn == Turn::broadcast) expect(result, ramp(start(size - 1), 1, size));
    if (turn == Turn::scatter) expect(result, ramp(total + (size * own_row), size, 1));
    if (turn == Turn::pass_on && 2 * rank_of(member) >= size) {
      expect(result, ramp(start(size - 1 - rank_of(member)), 1, size));
    }
    for (int rank = 0; rank < size; ++rank) {
      if (turn == Turn::gather) expect(result.rows(rank * size, size), ramp(start(rank), 1, size));
      if (turn == Turn::swap) expect(result.rows(rank, 1), ramp(start(rank) + own_row, 1, 1));
    }
  }

  std::mt19937 random_;
  std::vector<Member> members_;
  /// The length of a row. A wide one makes all-reduces go round a ring.
  std::int64_t width_;
  SimulatedGpus cards_;
  /// With cards, one call in so many is on the host all the same.
  int host_odds_ = 0;
  Simulation world_;
  std::vector<Turn> script_{Turn::meet};
  Graph step_ = training_step();
  std::int64_t last_ticket_ = 0;
  std::int64_t first_calm_ticket_ = 0;
  /// The party that each ticket has been seen in.
  std::map<std::int64_t, Numbers> parties_;
  int failures_ = 0;
};

void run_ordeals(bool has_cards) {
  const auto seeds = wanted_seeds(500);
  unsigned troubled = 0;
  unsigned carried = 0;
  for (const unsigned seed : seeds) {
    INFO("seed ", seed);
    Ordeal ordeal(seed, has_cards);
    ordeal.run();
    if (ordeal.failures() > 0) ++troubled;
    if (ordeal.launches() > 0) ++carried;
  }
  if (seeds.size() == 1) return;
  CHECK(troubled > seeds.size() / 4);
  CHECK((carried > seeds.size() / 4) == has_cards);
}

TEST_CASE(
    "X6, N7, N9: through any faults every call ends, no value is wrong, and survivors agree") {
  run_ordeals(false);
}

TEST_CASE("X6, X7: the same holds on cards, whose launches fail, hang and end with garbage") {
  run_ordeals(true);
}

}  // namespace
}  // namespace troupe::test
