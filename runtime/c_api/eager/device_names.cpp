#include "runtime/c_api/eager/device_names.hpp"

#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"

namespace troupe::c_api {
namespace {

DeviceRequest request_as_spelled(std::string_view name, const DeviceName& parsed) {
  const bool has_keyword = name.find("/device:") != std::string_view::npos;
  const bool is_short =
      (parsed.type == "CPU" || parsed.type == "GPU") && (parsed.index || name.ends_with(":*"));
  const bool has_task = parsed.job && parsed.replica && parsed.task;
  const bool has_no_task = parsed == parsed.within_task();
  return {
      .name = to_string(parsed),
      .is_specification = name.starts_with('/') && (!parsed.type || has_keyword || is_short),
      .names_one_device = parsed.type && parsed.index &&
                          (has_task || (has_no_task && (has_keyword || !name.starts_with('/')))),
  };
}

}  // namespace

DeviceRequestPtr DeviceNames::request(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = requests_.find(name); found != requests_.end()) return found->second;
  DeviceName parsed = DeviceName::parse(name);
  DeviceRequest made = request_as_spelled(name, parsed);
  if (own_task_ && DeviceName{parsed.job, parsed.replica, parsed.task}.selects(*own_task_)) {
    parsed = {"localhost", 0, 0, parsed.type, parsed.index};
  }
  made.target = to_string(parsed);
  made.exists = catch_status([&] { context_->find_device(made.target); }).ok();
  if (made.exists && parsed.is_local() && parsed.type == "CPU") {
    made.cpu = find_device(Access::context(*context_)->env().devices, parsed).get();
  }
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

void DeviceNames::set_own_task(std::optional<DeviceName> task) {
  const std::scoped_lock lock(mutex_);
  own_task_ = std::move(task);
  requests_.clear();
}

std::optional<DeviceName> DeviceNames::own_task() const {
  const std::scoped_lock lock(mutex_);
  return own_task_;
}

}  // namespace troupe::c_api
