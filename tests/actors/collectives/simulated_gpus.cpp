#include "tests/actors/collectives/simulated_gpus.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "devices/core/interconnect.hpp"
#include "messages/buffer.hpp"

namespace troupe::test {
namespace {

using Kind = Collective::Kind;
using Numbers = std::vector<std::int64_t>;

enum class Fate { succeed, hang, fail, garble };

struct Load final : PreparedCollective {
  Load(Interconnect& carrier, Collective packed)
      : PreparedCollective(carrier, {}), request(std::move(packed)) {}
  Collective request;
};

struct Launch {
  std::shared_ptr<Load> load;
  int root = 0;
  Communicator::Done done;
  Fate fate = Fate::succeed;
};

/// The ranks of one communicator.
struct Clique {
  struct Seat {
    std::vector<Launch> launches;
    std::size_t finished = 0;
    bool is_aborted = false;
  };

  /// Nothing while a peer has yet to come.
  std::optional<Numbers> result_of(std::size_t turn, int rank) const {
    const Launch& own = seats[rank].launches[turn];
    const Collective& request = own.load->request;
    const std::int64_t count = request.type.shape.elements();
    const std::int64_t share = count / std::ssize(seats);
    Numbers sum(count);
    Numbers joined;
    for (int peer = 0; peer < std::ssize(seats); ++peer) {
      if (seats[peer].launches.size() <= turn) return {};
      const Launch& theirs = seats[peer].launches[turn];
      if (theirs.fate != Fate::succeed) return {};
      REQUIRE(describe(theirs.load->request) == describe(request));
      REQUIRE(theirs.load->request.instance_key == request.instance_key);
      REQUIRE(theirs.root == own.root);
      if (request.kind == Kind::broadcast && peer != own.root) continue;
      std::span values = theirs.load->request.value.values<std::int64_t>();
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
    Seat& seat = seats[rank];
    for (; !seat.is_aborted && seat.finished < seat.launches.size(); ++seat.finished) {
      Launch& launch = seat.launches[seat.finished];
      const bool is_deserted = std::ranges::any_of(seats, &Seat::is_aborted);
      const Fate fate = launch.fate == Fate::succeed && is_deserted ? desertion : launch.fate;
      const TensorType type = launch.load->request.result_type(static_cast<int>(seats.size()));
      std::optional<Numbers> result = result_of(seat.finished, rank);
      if (fate == Fate::garble) result = Numbers(type.shape.elements(), -1);
      if (fate == Fate::hang || (fate == Fate::succeed && !result)) return;
      if (result) launch.load->result = Tensor::from(*result).reshaped(type.shape);
      std::exchange(launch.done,
                    {})(fate == Fate::fail ? Status{Code::unavailable, "a cable broke"} : Status());
    }
  }

  std::vector<Seat> seats;
  /// Of launches whose peer has aborted.
  Fate desertion = Fate::hang;
};

}  // namespace

struct SimulatedGpus::Fabric {
  void stir(Clique& clique) const {
    for (int rank = 0; rank < std::ssize(clique.seats); ++rank) {
      runner->post([this, &clique, rank] {
        if (rank != held_rank) clique.advance(rank);
      });
    }
  }

  std::mt19937 random;
  Runner* runner = nullptr;
  std::vector<std::unique_ptr<Card>> cards;
  /// By invitation.
  std::deque<Clique> cliques;
  std::optional<int> held_rank;
  int launches = 0;
  int communicators = 0;
};

class SimulatedGpus::Rank final : public Communicator {
 public:
  Rank(Fabric& fabric, Clique& clique, int rank, Fate& next_fate)
      : fabric_(&fabric), clique_(&clique), seat_(&clique.seats.at(rank)), next_fate_(&next_fate) {
    ++fabric.communicators;
  }
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;

  ~Rank() override {
    --fabric_->communicators;
    seat_->is_aborted = true;
    for (Launch& launch : seat_->launches) launch.done = {};
    fabric_->stir(*clique_);
  }

  void launch(std::shared_ptr<PreparedCollective> prepared, int root, Done done) override {
    ++fabric_->launches;
    seat_->launches.push_back({std::static_pointer_cast<Load>(prepared), root, std::move(done),
                               std::exchange(*next_fate_, Fate::succeed)});
    fabric_->stir(*clique_);
  }

 private:
  Fabric* fabric_;
  Clique* clique_;
  Clique::Seat* seat_;
  Fate* next_fate_;
};

class SimulatedGpus::Card final : public Interconnect {
 public:
  Card(Fabric& fabric, std::int64_t number) : identity(number), fabric_(&fabric) {}

  std::shared_ptr<PreparedCollective> prepare(const Collective& request) override {
    return request.type.dtype == DType::int64 ? std::make_shared<Load>(*this, request) : nullptr;
  }

  std::int64_t hardware_id() override { return identity; }

  Tensor make_unique_id() override {
    fabric_->cliques.emplace_back().desertion = static_cast<Fate>(1 + (fabric_->random() % 3));
    return Tensor::from(Numbers(unique_id_length, std::ssize(fabric_->cliques) - 1));
  }

  std::unique_ptr<Communicator> connect(const Tensor& invitation, int rank, int size) override {
    Clique& clique = fabric_->cliques.at(invitation.values<std::int64_t>().back());
    clique.seats.resize(size);
    return std::make_unique<Rank>(*fabric_, clique, rank, next_fate);
  }

  void disable_by_default() override { identity = 0; }

  std::int64_t identity;
  Fate next_fate = Fate::succeed;

 private:
  Fabric* fabric_;
};

SimulatedGpus::SimulatedGpus(int nodes, unsigned seed)
    : fabric_(std::make_unique<Fabric>(Fabric{std::mt19937(seed)})) {
  for (int node = 0; node < nodes; ++node) {
    fabric_->cards.push_back(std::make_unique<Card>(*fabric_, node + 1));
  }
}

SimulatedGpus::~SimulatedGpus() = default;

Collective SimulatedGpus::place(int node, Collective request, Runner& runner) {
  fabric_->runner = &runner;
  request.is_on_accelerator = true;
  request.prepared = fabric_->cards.at(node)->prepare(request);
  return request;
}

void SimulatedGpus::set_identity(int node, std::int64_t identity) {
  fabric_->cards.at(node)->identity = identity;
}

void SimulatedGpus::spoil_next_launch(int node) {
  fabric_->cards.at(node)->next_fate = fabric_->random() % 2 == 0 ? Fate::hang : Fate::fail;
}

void SimulatedGpus::hold_rank(int rank) {
  fabric_->held_rank = rank;
}

void SimulatedGpus::release_rank() {
  fabric_->held_rank.reset();
  for (Clique& clique : fabric_->cliques) fabric_->stir(clique);
}

void SimulatedGpus::calm_down() {
  for (const auto& card : fabric_->cards) card->next_fate = Fate::succeed;
}

int SimulatedGpus::launches() const {
  return fabric_->launches;
}

int SimulatedGpus::unfinished() const {
  std::size_t count = 0;
  for (const Clique& clique : fabric_->cliques) {
    for (const Clique::Seat& seat : clique.seats) {
      if (!seat.is_aborted) count += seat.launches.size() - seat.finished;
    }
  }
  return static_cast<int>(count);
}

int SimulatedGpus::communicators() const {
  return fabric_->communicators;
}

}  // namespace troupe::test
