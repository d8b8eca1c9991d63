#include "troupe/node.hpp"

#include "actors/caf/send.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/call_options.hpp"
#include "runtime/core/local_devices.hpp"
#include "runtime/distributed/inspection_client.hpp"

namespace troupe {
namespace {

LocalNode::Options local_options(const NodeOptions& options, caf::actor_system* system) {
  LocalNode::Options local = local_node_options(options.environment);
  local.system = system;
  local.network.listen = listening_address(options.listen, options.insecure, options.environment);
  local.network.admits_other_users = local.network.connects_to_other_users = options.insecure;
  local.session_memory = options.session_memory;
  local.weight_cache = options.weight_cache;
  local.awaits_worker = options.awaits_worker;
  if (!options.advertise.empty()) local.advertised = Address::parse(options.advertise);
  if (options.log) {
    local.network.log =
        Log([log = options.log](const char* event, const auto& subject, const auto& reason) {
          log({event, subject, reason});
        });
  }
  return local;
}

}  // namespace

struct Node::Impl {
  explicit Impl(const LocalNode::Options& options)
      : node(std::make_shared<LocalNode>(options)),
        address{options.network.listen.value().host, node->env()->transport->port()} {}

  std::shared_ptr<LocalNode> node;
  Address address;
};

Node::Node(const NodeOptions& options) : Node(options, nullptr) {}

Node::Node(const NodeOptions& options, caf::actor_system* system)
    : impl_(std::make_unique<Impl>(local_options(options, system))) {}

// A context may keep the environment, which then serves nobody any more.
Node::~Node() {
  if (impl_->node.use_count() > 1) send_inline(impl_->node->actor(), CloseClientSessions{});
}

std::string Node::address() const {
  return to_string(impl_->address);
}

Environment Node::environment() const {
  return Access::make<Environment>(impl_->node);
}

NodeReport Node::report(Timeout timeout) const {
  return InspectionClient(*impl_->node).inspect({}, 0, {}, deadline_after(timeout));
}

bool Node::drain(Timeout timeout) {
  const TimePoint deadline = deadline_after(timeout);
  return wait_for(impl_->node->env()->drain_gate->drain(), {deadline}).ok();
}

}  // namespace troupe
