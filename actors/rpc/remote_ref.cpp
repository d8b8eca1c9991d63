#include "actors/rpc/remote_ref.hpp"

#include <algorithm>

#include "actors/rpc/remote_task.hpp"

namespace troupe {

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

RemoteRef::~RemoteRef() {
  task->release(id, index);
}

std::string RemoteTensor::device_name() const {
  const RemoteDevice& offered = task->devices()[device];
  return full_name_on(task->task(), {.type = offered.type, .index = offered.index});
}

RemoteRefPtr Mirrors::find_or_make(const RemoteTaskPtr& task, FunctionRef<RemoteRefPtr()> make) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(mirrors_, [](const RemoteRefPtr& mirror) {
    return mirror->created.has_failed() || mirror->task->is_lost();
  });
  const auto found = std::ranges::find(mirrors_, task, &RemoteRef::task);
  return found != mirrors_.end() ? *found : mirrors_.emplace_back(make());
}

RemoteRefPtr Mirrors::find(const RemoteTaskPtr& task) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(mirrors_, task, &RemoteRef::task);
  return found != mirrors_.end() ? *found : nullptr;
}

void Mirrors::clear() {
  const std::scoped_lock lock(mutex_);
  mirrors_.clear();
}

}  // namespace troupe
