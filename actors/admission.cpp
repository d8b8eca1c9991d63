#include "actors/admission.hpp"

namespace troupe {

std::shared_ptr<void> Admission::admit(bool while_draining) {
  {
    const std::scoped_lock lock(mutex_);
    if (!is_open_ && !while_draining) throw Error(refusal());
    ++orders_;
  }
  return {this, [self = shared_from_this()](void*) {
            const std::scoped_lock lock(self->mutex_);
            --self->orders_;
            self->order_ended_.notify_all();
          }};
}

bool Admission::is_open() const {
  const std::scoped_lock lock(mutex_);
  return is_open_;
}

bool Admission::drain(Deadline deadline) {
  std::unique_lock lock(mutex_);
  is_open_ = false;
  return order_ended_.wait_until(lock, deadline, [this] { return orders_ == 0; });
}

}  // namespace troupe
