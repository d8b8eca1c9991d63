#include "actors/host.hpp"
#include "messages/fail.hpp"
#include "runtime/internals.hpp"
#include "runtime/local_devices.hpp"

namespace troupe {

Environment::Environment(const EnvironmentOptions& options)
    : host_(std::make_shared<Host>(host_options(options))) {}

int Environment::threads() const {
  return host_->services().devices.front()->threads();
}

std::vector<DeviceInfo> Environment::devices() const {
  std::vector<DeviceInfo> all;
  for (const DevicePtr& device : host_->services().devices) {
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
