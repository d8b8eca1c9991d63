#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "devices/function_ref.hpp"

namespace troupe::cpu {

/// Threads that help a caller with the shares of one kernel. Whoever claims a share first runs it,
/// the caller included, so nobody waits for a thread that has not begun. Any thread may call `run`.
class IntraOpPool {
 public:
  /// `threads` counts the caller. The helpers start at first use, as far as there are cores for
  /// them.
  explicit IntraOpPool(int threads) : offers_(threads) {}
  IntraOpPool(const IntraOpPool&) = delete;
  IntraOpPool& operator=(const IntraOpPool&) = delete;
  ~IntraOpPool();

  /// Calls `share(i)`, which must not throw, for each i below `shares`. If the pool is in use, the
  /// caller does them all.
  void run(int shares, FunctionRef<void(int)> share);

 private:
  /// Each helper polls its own, so they lie in separate cache lines.
  struct alignas(64) Offer {
    std::atomic<bool> is_open = false;
  };

  void start_helpers();
  /// False if the share was not on offer.
  bool try_share(int index);
  void help(int index, const std::stop_token& stop);
  void sleep(int index, const std::stop_token& stop);

  std::vector<Offer> offers_;
  std::atomic<bool> is_in_use_ = false;
  bool has_started_ = false;
  /// Valid for whoever has claimed a share.
  const FunctionRef<void(int)>* share_ = nullptr;
  alignas(64) std::atomic<int> unfinished_ = 0;
  /// Helpers that wait for `wakings_` to change.
  alignas(64) std::atomic<int> sleepers_ = 0;
  std::atomic<int> wakings_ = 0;
  /// Helpers that were not started, or have stepped back because other threads need their core.
  std::atomic<int> absent_ = 0;
  std::vector<std::jthread> helpers_;
};

}  // namespace troupe::cpu
