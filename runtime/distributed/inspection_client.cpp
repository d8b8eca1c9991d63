#include "runtime/distributed/inspection_client.hpp"

#include "actors/caf/remote_actors.hpp"
#include "actors/support/actor.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_connections = 1024;

bool has_ended(const RemoteNode& node) {
  return caf::actor_cast<caf::abstract_actor*>(node)->getf(caf::abstract_actor::is_terminated_flag);
}

InspectorActor::behavior_type await_report(InspectorActor::pointer self, const RemoteNode& node,
                                           const Promise<NodeReport>& report) {
  self->monitor(node);
  self->set_down_handler([report](const caf::down_msg& down) {
    report.set_status({Code::unavailable, to_status(down.reason).message});
  });
  return {[report](InspectResult& result) {
    if (result.status.ok()) return report.set_value(std::move(result.report));
    report.set_status(std::move(result.status));
  }};
}

}  // namespace

RemoteNode InspectionClient::node_at(const Address& address, TimePoint deadline) const {
  const std::string name = to_string(address);
  std::unique_lock lock(mutex_);
  std::erase_if(nodes_, [](const auto& entry) { return has_ended(entry.second); });
  if (const auto found = nodes_.find(name); found != nodes_.end()) return found->second;
  lock.unlock();
  auto node = caf::actor_cast<RemoteNode>(node_->env()->connect_and_wait(address, deadline));
  lock.lock();
  if (nodes_.size() < max_connections) nodes_[name] = node;
  return node;
}

NodeReport InspectionClient::inspect(const std::optional<Address>& address, std::uint64_t actor,
                                     const ActorMessage& message, TimePoint deadline) const {
  const RemoteNode node = address ? node_at(*address, deadline) : RemoteNode(node_->actor());
  const auto report = Promise<NodeReport>::make();
  const InspectorActor inspector = node_->env()->system->spawn(await_report, node, report);
  release_logger();
  send_async(node, Inspect{inspector, actor, message});
  const Status status = wait_for(report.future(), {deadline});
  end_actor(inspector, {Code::cancelled, "the inspection is over"});
  throw_if_failed(status);
  return report.future().take();
}

}  // namespace troupe
