#include "runtime/c_api/eager/device_names.hpp"

#include "messages/support/fail.hpp"

namespace troupe::c_api {

DeviceRequestPtr DeviceNames::request(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = requests_.find(name); found != requests_.end()) return found->second;
  DeviceName parsed = DeviceName::parse(name);
  DeviceRequest made{.name = to_string(parsed)};
  if (own_task_ && DeviceName{parsed.job, parsed.replica, parsed.task}.selects(*own_task_)) {
    parsed = {"localhost", 0, 0, parsed.type, parsed.index};
  }
  made.target = to_string(parsed);
  made.exists = catch_status([&] { context_->find_device(made.target); }).ok();
  if (requests_.size() == max_requests) requests_.clear();
  return requests_[std::string(name)] = std::make_shared<const DeviceRequest>(std::move(made));
}

const std::string& DeviceNames::shown(const std::string& full_name) {
  const std::scoped_lock lock(mutex_);
  if (own_task_) {
    const DeviceName device = DeviceName::parse(full_name);
    if (device.is_local()) return *shown_.insert(full_name_on(to_string(*own_task_), device)).first;
  }
  return *shown_.insert(full_name).first;
}

void DeviceNames::set_own_task(DeviceName task) {
  const std::scoped_lock lock(mutex_);
  own_task_ = std::move(task);
  requests_.clear();
}

std::optional<DeviceName> DeviceNames::own_task() const {
  const std::scoped_lock lock(mutex_);
  return own_task_;
}

}  // namespace troupe::c_api
