#include "messages/tripwire.hpp"

namespace troupe {

void Tripwire::trip(const Status& reason) {
  std::unique_lock lock(mutex_);
  if (reason_.ok()) reason_ = reason;
  // A callback may drop the last owner of this.
  const std::stop_source source = source_;
  lock.unlock();
  source.request_stop();
}

Status Tripwire::reason() const {
  const std::scoped_lock lock(mutex_);
  return reason_;
}

void Tripwire::follow(const Ptr& other) {
  followed_.emplace_back(other->token(), [this, other] { trip(other->reason()); });
}

void Tripwire::follow(const std::stop_token& stop) {
  if (stop.stop_possible()) followed_.emplace_back(stop, [this] { trip(stopped_status()); });
}

void Tripwire::explain(Status& status) const {
  if (status.code == Code::cancelled && has_tripped()) status = reason();
}

}  // namespace troupe
