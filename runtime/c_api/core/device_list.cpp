#include "runtime/c_api/core/device_list.hpp"

#include <utility>

#include "messages/core/device_name.hpp"
#include "messages/support/cgroup_limits.hpp"
#include "runtime/c_api/core/status.hpp"

using namespace troupe;
using namespace troupe::c_api;

namespace {

const DeviceInfo& device_at(const TF_DeviceList* list, int index) {
  require(list != nullptr, "the list of devices is null");
  require(index >= 0 && std::cmp_less(index, list->devices.size()),
          "a list of {} devices has no device {}", list->devices.size(), index);
  return list->devices[index];
}

}  // namespace

void TF_DeleteDeviceList(TF_DeviceList* list) {
  delete list;
}

int TF_DeviceListCount(const TF_DeviceList* list) {
  return static_cast<int>(list->devices.size());
}

const char* TF_DeviceListName(const TF_DeviceList* list, int index, TF_Status* status) {
  return report_to(status, [&] { return device_at(list, index).name.c_str(); });
}

const char* TF_DeviceListType(const TF_DeviceList* list, int index, TF_Status* status) {
  return report_to(status, [&] { return device_at(list, index).type.c_str(); });
}

int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* list, int index, TF_Status* status) {
  const auto bytes = [&]() -> int64_t {
    const DeviceInfo& device = device_at(list, index);
    return device.type == "CPU" && DeviceName::parse(device.name).is_local() ? usable_memory() : 0;
  };
  return report_to(status, bytes, -1);
}

uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index, TF_Status* status) {
  return report_to(status, [&] { return device_at(list, index).incarnation; });
}
