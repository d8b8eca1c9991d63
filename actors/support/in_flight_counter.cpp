#include "actors/support/in_flight_counter.hpp"

namespace troupe {

bool InFlightCounter::try_add(std::size_t limit) {
  for (std::size_t seen = count_; seen < limit;) {
    if (count_.compare_exchange_weak(seen, seen + 1)) return true;
  }
  return false;
}

void InFlightCounter::add_when_below(std::size_t limit, std::size_t resume_at,
                                     const WaitLimits& limits) {
  while (!try_add(limit)) throw_if_failed(wait_for(when_at_most(resume_at), limits));
}

void InFlightCounter::remove() {
  if (--count_ < notify_below_) notify_waiters();
}

Future<> InFlightCounter::when_at_most(std::size_t count) {
  std::unique_lock lock(mutex_);
  Promise<>& promise = waiters_[count];
  if (!promise) promise = Promise<>::make();
  Future<> reached = promise.future();
  notify_below_ = waiters_.rbegin()->first + 1;
  lock.unlock();
  notify_waiters();
  return reached;
}

void InFlightCounter::notify_waiters() {
  std::vector<Promise<>> reached;
  std::unique_lock lock(mutex_);
  for (auto next = waiters_.lower_bound(count_); next != waiters_.end();) {
    reached.push_back(std::move(waiters_.extract(next++).mapped()));
  }
  notify_below_ = waiters_.empty() ? 0 : waiters_.rbegin()->first + 1;
  lock.unlock();
  for (const Promise<>& promise : reached) promise.set_status({});
}

}  // namespace troupe
