#include "troupe/step_container.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

std::shared_ptr<void> StepContainer::get(const std::string& name, std::type_index type,
                                         const std::function<std::shared_ptr<void>()>& create) {
  const std::scoped_lock lock(mutex_);
  auto found = objects_.find(name);
  if (found == objects_.end()) found = objects_.try_emplace(name, type, create()).first;
  require(found->second.first == type, "the step's object '{}' has another type", name);
  return found->second.second;
}

std::size_t StepContainer::size() const {
  const std::scoped_lock lock(mutex_);
  return objects_.size();
}

void StepContainer::clear() {
  // The objects' destructors run after the lock has been released.
  Objects deleted;
  const std::scoped_lock lock(mutex_);
  deleted.swap(objects_);
}

}  // namespace troupe
