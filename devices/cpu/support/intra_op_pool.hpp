#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "messages/support/function_ref.hpp"

namespace troupe::cpu {

/// The thread pool that runs the shards of one kernel. Whichever thread claims a shard first runs
/// it, the caller included, so nobody waits for a thread that has not started. Any thread may call
/// `run`.
class IntraOpPool {
 public:
  /// `threads` includes the caller. The workers start at first use, but no more than there are
  /// cores.
  explicit IntraOpPool(int threads) : slots_(threads) {}
  IntraOpPool(const IntraOpPool&) = delete;
  IntraOpPool& operator=(const IntraOpPool&) = delete;
  ~IntraOpPool();

  /// Calls `shard(i)`, which must not throw, for each i below `shards`. If the pool is busy, the
  /// caller runs them all.
  void run(int shards, FunctionRef<void(int)> shard);

 private:
  /// Each worker polls its own slot, so slots lie in separate cache lines.
  struct alignas(64) Slot {
    std::atomic<bool> is_open = false;
  };

  void start_workers();
  /// Runs the shard, or returns false if it was not available.
  bool try_shard(int index);
  void work(int index, const std::stop_token& stop);
  void sleep(int index, const std::stop_token& stop);

  std::vector<Slot> slots_;
  std::atomic<bool> is_in_use_ = false;
  bool has_started_ = false;
  /// Valid for any thread that has claimed a shard.
  const FunctionRef<void(int)>* shard_ = nullptr;
  alignas(64) std::atomic<int> unfinished_ = 0;
  /// How many workers are waiting for `wakeups_` to change.
  alignas(64) std::atomic<int> sleepers_ = 0;
  std::atomic<int> wakeups_ = 0;
  /// How many workers were not started, or have backed off because other threads need their core.
  std::atomic<int> unavailable_ = 0;
  std::vector<std::jthread> workers_;
};

}  // namespace troupe::cpu
