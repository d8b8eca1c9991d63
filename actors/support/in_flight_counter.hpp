#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "actors/support/wait.hpp"

namespace troupe {

/// Counts calls that have not ended, for back pressure and for draining. Any thread may use it.
class InFlightCounter {
 public:
  struct Remover {
    void operator()(InFlightCounter* counter) const { counter->remove(); }
  };
  /// Stands for a call that has been added, and removes it when it is destroyed.
  using Entry = std::unique_ptr<InFlightCounter, Remover>;

  std::size_t count() const { return count_; }

  void add() { ++count_; }
  /// Returns false, and adds nothing, if the count has reached `limit`.
  bool try_add(std::size_t limit);
  /// If the count has reached `limit`, waits until it has fallen to `resume_at`. Throws if `limits`
  /// end the wait.
  void add_when_below(std::size_t limit, std::size_t resume_at, const WaitLimits& limits);
  void remove();

  Future<> when_at_most(std::size_t count);

 private:
  void notify_waiters();

  std::atomic<std::size_t> count_ = 0;
  /// One more than the highest count that anyone waits for, so that most removals need no lock.
  std::atomic<std::size_t> notify_below_ = 0;
  std::mutex mutex_;
  std::map<std::size_t, Promise<>> waiters_;
};

}  // namespace troupe
