#include "troupe/actors.hpp"
//
#include "runtime/core/access.hpp"
#include "runtime/core/local_devices.hpp"

namespace troupe {

void configure(caf::actor_system_config& config) {
  add_networking(config);
  config.add_message_type<CallRequest>("troupe::CallRequest");
  config.add_message_type<CallResult>("troupe::CallResult");
  config.add_message_type<CancelRequest>("troupe::CancelRequest");
  config.add_message_type<ReportRequest>("troupe::ReportRequest");
  config.add_message_type<ModelReport>("troupe::ModelReport");
}

Environment environment_in(caf::actor_system& system, const EnvironmentOptions& options) {
  LocalNode::Options embedded = local_node_options(options);
  embedded.system = &system;
  return Access::make<Environment>(std::make_shared<LocalNode>(embedded));
}

Node node_in(caf::actor_system& system, const NodeOptions& options) {
  return Access::make<Node>(options, &system);
}

}  // namespace troupe
