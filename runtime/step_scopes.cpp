#include "runtime/step_scopes.hpp"

#include "messages/fail.hpp"

namespace troupe {

void StepScopes::start() {
  const std::scoped_lock lock(mutex_);
  if (depth_++ > 0) return;
  container_ = std::make_shared<StepContainer>();
  lease_ = {container_.get(), [container = container_](StepContainer*) { container->clear(); }};
}

void StepScopes::end() {
  // Dropped after the lock has been released.
  std::shared_ptr<StepContainer> ended;
  const std::scoped_lock lock(mutex_);
  if (depth_ == 0) fail(Code::failed_precondition, "no step has been started");
  if (--depth_ > 0) return;
  ended.swap(lease_);
  container_.reset();
}

std::shared_ptr<StepContainer> StepScopes::container() const {
  const std::scoped_lock lock(mutex_);
  return container_;
}

std::shared_ptr<StepContainer> StepScopes::lease() const {
  const std::scoped_lock lock(mutex_);
  return lease_;
}

}  // namespace troupe
