#include "actors/flights.hpp"

#include <utility>

namespace troupe {

void Flights::depart() {
  const std::scoped_lock lock(mutex_);
  ++count_;
}

void Flights::land(const Status& status) {
  std::unique_lock lock(mutex_);
  if (failure_.ok() && !status.ok()) failure_ = status;
  if (--count_ > 0 || !waiting_) return;
  const Task task = std::exchange(waiting_, {});
  lock.unlock();
  task();
}

std::size_t Flights::count() const {
  const std::scoped_lock lock(mutex_);
  return count_;
}

Status Flights::take_failure() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(failure_, {});
}

void Flights::when_landed(Task task) {
  std::unique_lock lock(mutex_);
  if (count_ > 0) {
    waiting_ = std::move(task);
    return;
  }
  lock.unlock();
  task();
}

}  // namespace troupe
