#include "actors/lookout.hpp"

#include "actors/basp.hpp"
#include "actors/host_parts.hpp"
#include "messages/fail.hpp"
//
#include <caf/scoped_actor.hpp>

namespace troupe {
namespace {

constexpr std::size_t max_remembered_nodes = 1024;

bool has_ended(const RemoteNode& node) {
  return caf::actor_cast<caf::abstract_actor*>(node)->getf(caf::abstract_actor::is_terminated_flag);
}

}  // namespace

struct Lookout::Parts {
  /// Dials only once, so that a node's log does not get a connection for each look.
  RemoteNode node_at(const Address& address, Deadline deadline) {
    Transport* transport = host.services->transport;
    if (transport == nullptr) {
      fail(Code::unimplemented, "an observer in the application's actor system cannot reach nodes");
    }
    const std::string name = to_string(address);
    std::unique_lock lock(mutex);
    std::erase_if(nodes, [](const auto& entry) { return has_ended(entry.second); });
    if (const auto found = nodes.find(name); found != nodes.end()) return found->second;
    lock.unlock();
    auto node = caf::actor_cast<RemoteNode>(reach(*host.system, *transport, address, deadline));
    lock.lock();
    if (nodes.size() < max_remembered_nodes) nodes[name] = node;
    return node;
  }

  const Host::Parts& host;
  std::mutex mutex;
  std::map<std::string, RemoteNode> nodes;
};

Lookout::Lookout(const Host& host) : parts_(new Parts{*host.parts_}) {}

Lookout::~Lookout() = default;

NodeReport Lookout::survey(const std::optional<Address>& address, std::uint64_t actor,
                           const ActorMessage& message, Deadline deadline) const {
  const RemoteNode node =
      address ? parts_->node_at(*address, deadline) : RemoteNode(parts_->host.node.actor);
  const caf::scoped_actor self(*parts_->host.system);
  // As in Supervised.
  caf::logger::set_current_actor_system(nullptr);
  self->monitor(node);
  Courier(false).send(node, Survey{caf::actor_cast<Onlooker>(self), actor, message});
  Findings findings{{Code::deadline_exceeded, "it did not answer in time"}};
  const auto patience = std::max(deadline - Deadline::clock::now(), Deadline::duration(1));
  self->receive([&](Findings& answer) { findings = std::move(answer); },
                [&](const caf::down_msg& down) {
                  findings.status = {Code::unavailable, to_status(down.reason).message};
                },
                caf::after(std::chrono::ceil<std::chrono::milliseconds>(patience)) >> [] {});
  self->demonitor(node.address());
  if (!findings.status.ok()) throw Error(findings.status);
  return std::move(findings.report);
}

}  // namespace troupe
