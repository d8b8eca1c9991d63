#include "devices/device.hpp"

#include "messages/fail.hpp"

namespace troupe {

const DevicePtr& find_device(const Devices& devices, const DeviceName& name) {
  const DeviceName local{.type = name.type, .index = name.index};
  std::string known;
  for (const DevicePtr& device : devices) {
    if (local.selects(device->name())) return device;
    known += (known.empty() ? "" : ", ") + to_string(device->name());
  }
  fail(Code::invalid_argument, "there is no device {}; there are: {}", to_string(name), known);
}

}  // namespace troupe
