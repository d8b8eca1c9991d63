#include "devices/core/device.hpp"

#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {

Device::Device(DeviceName name, int threads)
    : name_(std::move(name)),
      full_name_(to_string(DeviceName{"localhost", 0, 0, name_.type, name_.index})),
      incarnation_(random_token()),
      is_host_(name_.type == "CPU"),
      threads_(threads) {}

Tensor copy_to(Device& device, const Tensor& tensor) {
  try {
    return device.adopt(tensor);
  } catch (const Error& error) {
    fail(error.code() == Code::resource_exhausted ? error.code() : Code::internal,
         "cannot copy {} to {}: {}", to_string(type_of(tensor)), to_string(device.name()),
         error.status().message);
  }
}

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
