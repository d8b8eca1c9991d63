#include "tests/runtime/training/simulated_replica.hpp"

#include "devices/plan/passes/functionalize.hpp"

namespace troupe::test {
namespace {

constexpr std::int64_t multiplier = 1'000'003;
constexpr std::int64_t modulus = 1'000'000'007;

std::int64_t share_of(std::int64_t step, std::int64_t epoch, std::int64_t rank) {
  return ((step * 1009) + epoch) * (rank + 1);
}

Graph training_step(int size) {
  Graph graph;
  const auto constant = [&](auto value) { return graph.add_constant("c", Tensor::scalar(value)); };
  const Value sum = graph.add(
      {"sum",
       "CollectiveReduceV2",
       {graph.add_parameter("share"), constant(size), constant(Simulation::group_key), constant(0)},
       {{"merge_op", std::string("Add")}, {"final_op", std::string("Id")}}});
  const Value history = graph.add(variable_handle("history"));
  const Value before = graph.add({"before", "ReadVariableOp", {history}});
  const Value shifted = graph.add({"shifted", "Mul", {before, constant(multiplier)}});
  const Value mixed = graph.add({"mixed", "AddV2", {shifted, sum}});
  const Value after = graph.add({"after", "FloorMod", {mixed, constant(modulus)}});
  graph.add({"update", "AssignVariableOp", {history, after}});
  const Value count = graph.add(variable_handle("count"));
  graph.add({"increment", "AssignAddVariableOp", {count, constant(std::int64_t{1})}});
  return graph;
}

}  // namespace

NamedTensors SimulatedReplica::variables_with(std::int64_t history) {
  return {{"history", Tensor::scalar(history)}};
}

std::int64_t SimulatedReplica::history_in(const NamedTensors& variables) {
  return variables.at("history").values<std::int64_t>()[0];
}

std::int64_t SimulatedReplica::history_after(std::int64_t history, const TrainingStep& step) {
  std::int64_t sum = 0;
  for (int rank = 0; rank < std::ssize(step.shares); ++rank) {
    sum += share_of(step.number, step.shares[rank].rows, rank);
  }
  return ((history * multiplier) + sum) % modulus;
}

SimulatedReplica::SimulatedReplica(const TrainingState& state, std::int64_t epoch)
    : variables_{{"count", std::make_shared<VariableStorage>(Tensor::scalar(state.step))},
                 {"history", std::make_shared<VariableStorage>(state.variables.at("history"))}},
      epoch_(epoch),
      started_(state.step) {}

void SimulatedReplica::assign_rank(Simulation& world, int rank, int size) {
  world_ = &world;
  rank_ = rank;
  step_ = world.bind(rank, training_step(size), variables_);
}

void SimulatedReplica::start_next(std::int64_t last) {
  if (started_ >= last || succeeded() < started_) return;
  call_ = world_->call(rank_, step_, {Tensor::scalar(share_of(++started_, epoch_, rank_))},
                       std::chrono::seconds(60), stop_.get_token());
}

TrainingState SimulatedReplica::state() const {
  const auto stored =
      VariableStorage::read(std::array{variables_.at("count"), variables_.at("history")});
  return {stored[0].value.values<std::int64_t>()[0], {{"history", stored[1].value}}};
}

}  // namespace troupe::test
