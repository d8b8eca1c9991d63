#include "tests/simulation/simulation.hpp"

#include "actors/calls/session_handle.hpp"
#include "actors/collectives/collective_call.hpp"
#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"

namespace troupe::test {

Simulation::Simulation(int nodes, unsigned seed, int hosts)
    : world_(std::make_unique<World>(seed, false)) {
  std::vector<MemberInvite> invites;
  for (int rank = 0; rank < nodes; ++rank) {
    const std::shared_ptr<LocalNode> node = world_->start_process(rank);
    ranks_.push_back({node, SessionHandle(node->env(), node->actor(), {}, {}).actor});
    invites.push_back({{fmt::format("rank {}", rank), {fmt::format("host {}", rank % hosts)}},
                       ranks_.back().session});
  }
  group_ = spawn_group(ranks_[0].node->env(), group_key, invites, {});
  run();
}

Simulation::~Simulation() {
  end_actor(group_, {Code::cancelled, "the simulation is over"});
}

Simulation::Result Simulation::call(int node, const Graph& graph, std::vector<Tensor> inputs,
                                    std::chrono::seconds timeout) {
  return call(node, bind(node, graph, {}), std::move(inputs), timeout, {});
}

std::shared_ptr<BoundFunction> Simulation::bind(
    int node, const Graph& graph,
    const std::map<std::string, VariableStoragePtr>& variables) const {
  return std::make_shared<BoundFunction>(
      std::make_shared<PlacedFunction>("f", graph, ranks_.at(node).node->env()->placement({})),
      [&](const std::string& name) { return variables.at(name); });
}

Simulation::Result Simulation::call(int node, std::shared_ptr<BoundFunction> function,
                                    std::vector<Tensor> inputs, std::chrono::seconds timeout,
                                    std::stop_token stop) {
  auto outcome = std::make_shared<std::optional<Outcome>>();
  const auto keep = [outcome](const Status& status, StepResult& result) {
    *outcome = {status, std::move(result.outputs)};
  };
  send_async(ranks_.at(node).session,
             StartCall{{.context = {next_id(), world_->now() + timeout, std::move(stop)},
                        .function = std::move(function),
                        .inputs = std::move(inputs),
                        .fetches_outputs = true,
                        .result = Promise<StepResult>::make(keep)}});
  return outcome;
}

Simulation::Result Simulation::enter(int node, Collective request, std::chrono::seconds timeout) {
  auto outcome = std::make_shared<std::optional<Outcome>>();
  const auto keep = [outcome](const Status& status, const Tensor& value) {
    *outcome = {status, {value}};
  };
  request.group_key = group_key;
  const Rank& rank = ranks_.at(node);
  const CollectiveCall call{std::move(request), world_->now() + timeout,
                            Promise<Tensor>::make(keep), rank.node->env()->compute};
  send_async(rank.session,
             StartCollectives{std::make_shared<std::vector<CollectiveCall>>(1, call)});
  return outcome;
}

void Simulation::kill(int node) {
  end_actor(ranks_.at(node).node->actor(), {Code::unavailable, "it was killed"});
}

void Simulation::silence_a_link(std::chrono::seconds time) {
  world_->network().delay_one(world_->pick(SIZE_MAX), time);
}

}  // namespace troupe::test
