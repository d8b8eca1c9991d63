#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/local_devices.hpp"
#include "runtime/core/local_node.hpp"

namespace troupe {

Environment::Environment(const EnvironmentOptions& options)
    : node_(std::make_shared<LocalNode>(local_node_options(options))) {}

int Environment::threads() const {
  return node_->env()->devices.front()->threads();
}

std::vector<DeviceInfo> Environment::devices() const {
  std::vector<DeviceInfo> all;
  for (const DevicePtr& device : node_->env()->devices) {
    all.push_back({device->full_name(), device->name().type.value(), device->incarnation()});
  }
  return all;
}

DeviceInfo Environment::device(std::string_view full_name) const {
  std::string known;
  for (const DeviceInfo& info : devices()) {
    if (info.name == full_name) return info;
    known += (known.empty() ? "" : ", ") + info.name;
  }
  fail(Code::invalid_argument, "no device has the full name '{}'; there are: {}", full_name, known);
}

}  // namespace troupe
