#include "tests/actors/collectives/simulated_gpus.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "devices/core/interconnect.hpp"
#include "messages/core/buffer.hpp"

namespace troupe::test {
namespace {

using Kind = Collective::Kind;
using Numbers = std::vector<std::int64_t>;

enum class LaunchResult { succeed, hang, fail, garbage };

struct Prepared final : PreparedCollective {
  Prepared(Interconnect& owner, Collective packed)
      : PreparedCollective(owner, {}), request(std::move(packed)) {}
  Collective request;
};

struct Launch {
  std::shared_ptr<Prepared> prepared;
  int root = 0;
  Communicator::Done done;
  LaunchResult ending = LaunchResult::succeed;
};

/// The ranks of one communicator.
struct Clique {
  struct RankState {
    std::vector<Launch> launches;
    std::size_t finished = 0;
    bool is_aborted = false;
  };

  /// Nothing while a peer has yet to come.
  std::optional<Numbers> result_of(std::size_t index, int rank) const {
    const Launch& own = ranks[rank].launches[index];
    const Collective& request = own.prepared->request;
    const std::int64_t count = request.type.shape.elements();
    const std::int64_t share = count / std::ssize(ranks);
    Numbers sum(count);
    Numbers joined;
    for (int peer = 0; peer < std::ssize(ranks); ++peer) {
      if (ranks[peer].launches.size() <= index) return {};
      const Launch& theirs = ranks[peer].launches[index];
      if (theirs.ending != LaunchResult::succeed) return {};
      REQUIRE(describe(theirs.prepared->request) == describe(request));
      REQUIRE(theirs.prepared->request.instance_key == request.instance_key);
      REQUIRE(theirs.root == own.root);
      if (request.kind == Kind::broadcast && peer != own.root) continue;
      std::span values = theirs.prepared->request.value.values<std::int64_t>();
      std::ranges::transform(sum, values, sum.begin(), std::plus());
      if (request.kind == Kind::all_to_all) values = values.subspan(rank * share, share);
      joined.insert(joined.end(), values.begin(), values.end());
    }
    if (request.kind == Kind::all_reduce) return sum;
    if (request.kind != Kind::reduce_scatter) return joined;
    return Numbers(sum.begin() + (rank * share), sum.begin() + ((rank + 1) * share));
  }

  /// Ends the rank's launches, in order, as far as it can.
  void advance(int rank) {
    RankState& state = ranks[rank];
    for (; !state.is_aborted && state.finished < state.launches.size(); ++state.finished) {
      Launch& launch = state.launches[state.finished];
      const bool has_aborted_peer = std::ranges::any_of(ranks, &RankState::is_aborted);
      const LaunchResult ending = launch.ending == LaunchResult::succeed && has_aborted_peer
                                      ? after_peer_abort
                                      : launch.ending;
      const TensorType type = launch.prepared->request.result_type(static_cast<int>(ranks.size()));
      std::optional<Numbers> result = result_of(state.finished, rank);
      if (ending == LaunchResult::garbage) result = Numbers(type.shape.elements(), -1);
      if (ending == LaunchResult::hang || (ending == LaunchResult::succeed && !result)) return;
      if (result) launch.prepared->result = Tensor::from(*result).reshaped(type.shape);
      std::exchange(launch.done, {})(ending == LaunchResult::fail
                                         ? Status{Code::unavailable, "the interconnect failed"}
                                         : Status());
    }
  }

  std::vector<RankState> ranks;
  /// What becomes of launches whose peer has aborted.
  LaunchResult after_peer_abort = LaunchResult::hang;
};

}  // namespace

struct SimulatedGpus::Fabric {
  void schedule_progress(Clique& clique) const {
    for (int rank = 0; rank < std::ssize(clique.ranks); ++rank) {
      runner->post([this, &clique, rank] {
        if (rank != held_rank) clique.advance(rank);
      });
    }
  }

  std::mt19937 random;
  Runner* runner = nullptr;
  std::vector<std::unique_ptr<Gpu>> gpus;
  /// Indexed by unique id.
  std::deque<Clique> cliques;
  std::optional<int> held_rank;
  int launches = 0;
  int communicators = 0;
};

class SimulatedGpus::Rank final : public Communicator {
 public:
  Rank(Fabric& fabric, Clique& clique, int rank, LaunchResult& next_ending)
      : fabric_(&fabric),
        clique_(&clique),
        state_(&clique.ranks.at(rank)),
        next_ending_(&next_ending) {
    ++fabric.communicators;
  }
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;

  ~Rank() override {
    --fabric_->communicators;
    state_->is_aborted = true;
    for (Launch& launch : state_->launches) launch.done = {};
    fabric_->schedule_progress(*clique_);
  }

  void launch(std::shared_ptr<PreparedCollective> prepared, int root, Done done) override {
    ++fabric_->launches;
    state_->launches.push_back({std::static_pointer_cast<Prepared>(prepared), root, std::move(done),
                                std::exchange(*next_ending_, LaunchResult::succeed)});
    fabric_->schedule_progress(*clique_);
  }

 private:
  Fabric* fabric_;
  Clique* clique_;
  Clique::RankState* state_;
  LaunchResult* next_ending_;
};

class SimulatedGpus::Gpu final : public Interconnect {
 public:
  Gpu(Fabric& fabric, std::int64_t number) : identity(number), fabric_(&fabric) {}

  std::shared_ptr<PreparedCollective> prepare(const Collective& request) override {
    return request.type.dtype == DType::int64 ? std::make_shared<Prepared>(*this, request)
                                              : nullptr;
  }

  std::int64_t hardware_id() override { return identity; }

  Tensor make_unique_id() override {
    fabric_->cliques.emplace_back().after_peer_abort =
        static_cast<LaunchResult>(1 + (fabric_->random() % 3));
    return Tensor::from(Numbers(unique_id_length, std::ssize(fabric_->cliques) - 1));
  }

  std::unique_ptr<Communicator> connect(const Tensor& unique_id, int rank, int size) override {
    Clique& clique = fabric_->cliques.at(unique_id.values<std::int64_t>().back());
    clique.ranks.resize(size);
    return std::make_unique<Rank>(*fabric_, clique, rank, next_ending);
  }

  void disable_by_default() override { identity = 0; }

  std::int64_t identity;
  LaunchResult next_ending = LaunchResult::succeed;

 private:
  Fabric* fabric_;
};

SimulatedGpus::SimulatedGpus(int nodes, unsigned seed)
    : fabric_(std::make_unique<Fabric>(Fabric{std::mt19937(seed)})) {
  for (int node = 0; node < nodes; ++node) {
    fabric_->gpus.push_back(std::make_unique<Gpu>(*fabric_, node + 1));
  }
}

SimulatedGpus::~SimulatedGpus() = default;

Collective SimulatedGpus::place(int node, Collective request, Runner& runner) {
  fabric_->runner = &runner;
  request.is_on_accelerator = true;
  request.prepared = fabric_->gpus.at(node)->prepare(request);
  return request;
}

void SimulatedGpus::set_identity(int node, std::int64_t identity) {
  fabric_->gpus.at(node)->identity = identity;
}

void SimulatedGpus::break_next_launch(int node) {
  fabric_->gpus.at(node)->next_ending =
      fabric_->random() % 2 == 0 ? LaunchResult::hang : LaunchResult::fail;
}

void SimulatedGpus::hold_rank(int rank) {
  fabric_->held_rank = rank;
}

void SimulatedGpus::release_rank() {
  fabric_->held_rank.reset();
  for (Clique& clique : fabric_->cliques) fabric_->schedule_progress(clique);
}

void SimulatedGpus::clear_faults() {
  for (const auto& gpu : fabric_->gpus) gpu->next_ending = LaunchResult::succeed;
}

int SimulatedGpus::launches() const {
  return fabric_->launches;
}

int SimulatedGpus::unfinished() const {
  std::size_t count = 0;
  for (const Clique& clique : fabric_->cliques) {
    for (const Clique::RankState& state : clique.ranks) {
      if (!state.is_aborted) count += state.launches.size() - state.finished;
    }
  }
  return static_cast<int>(count);
}

int SimulatedGpus::communicators() const {
  return fabric_->communicators;
}

}  // namespace troupe::test
