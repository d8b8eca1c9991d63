#include "devices/cpu/support/intra_op_pool.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <utility>

#include "messages/support/cgroup_limits.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

using namespace std::chrono_literals;
using PoolClock = std::chrono::steady_clock;

/// Waking a thread takes tens of microseconds, which is longer than many kernels do.
constexpr auto max_spin = 500us;

/// False if `is_done` did not come true within `max_spin`.
template <class Condition>
bool spin_until(const Condition& is_done) {
  constexpr int polls_per_clock_reading = 32;
  for (PoolClock::time_point end;;) {
    for (int i = 0; i < polls_per_clock_reading; ++i) {
      if (is_done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    const auto now = PoolClock::now();
    if (end == PoolClock::time_point()) end = now + max_spin;
    if (now > end) return false;
  }
}

/// Detects that a worker is competing for its core. It would then often be descheduled in the
/// middle of a shard, and the caller would be faster alone.
class ContentionDetector {
 public:
  /// Starts a new sample, so that time spent asleep does not count.
  void restart() {
    sampled_at_ = PoolClock::now();
    cpu_time_ = thread_cpu_time();
  }

  /// How long the worker should back off, which is usually zero.
  PoolClock::duration backoff() {
    const auto elapsed = PoolClock::now() - sampled_at_;
    if (elapsed < sampling_period) return {};
    const auto earlier_cpu_time = cpu_time_;
    restart();
    // A worker may lose a quarter of its time without counting as contended.
    lost_ = std::max(lost_ + (elapsed * 3 / 4) - (cpu_time_ - earlier_cpu_time), {});
    if (lost_ < max_lost) return {};
    lost_ = {};
    const bool persists = sampled_at_ < resumed_at_ + probation;
    backoff_ = persists ? std::min(2 * backoff_, max_backoff) : min_backoff;
    resumed_at_ = sampled_at_ + backoff_;
    return backoff_;
  }

 private:
  static constexpr auto sampling_period = 400us;
  static constexpr auto max_lost = 5ms;
  static constexpr auto probation = 200ms;
  static constexpr auto min_backoff = 20ms;
  static constexpr auto max_backoff = 640ms;

  static std::chrono::nanoseconds thread_cpu_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  PoolClock::time_point sampled_at_ = PoolClock::now();
  std::chrono::nanoseconds cpu_time_ = thread_cpu_time();
  std::chrono::nanoseconds lost_{};
  PoolClock::time_point resumed_at_;
  std::chrono::milliseconds backoff_ = min_backoff;
};

void sleep_unless_stopped(PoolClock::duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
}

}  // namespace

IntraOpPool::~IntraOpPool() {
  for (std::jthread& worker : workers_) worker.request_stop();
  ++wakeups_;
  wakeups_.notify_all();
}

void IntraOpPool::run(int shards, FunctionRef<void(int)> shard) {
  if (shards > std::ssize(slots_) || is_in_use_.exchange(true, std::memory_order_acquire)) {
    for (int i = 0; i < shards; ++i) shard(i);
    return;
  }
  if (!std::exchange(has_started_, true)) start_workers();
  shard_ = &shard;
  unfinished_.store(shards - 1, std::memory_order_relaxed);
  for (int i = 1; i < shards; ++i) slots_[i].is_open.store(true, std::memory_order_release);
  // A worker that falls asleep at this moment only misses this kernel.
  if (sleepers_ > 0) {
    ++wakeups_;
    wakeups_.notify_all();
  }
  shard(0);
  for (int i = shards - 1; i > 0; --i) try_shard(i);
  if (!spin_until([&] { return unfinished_ == 0; })) {
    for (int left = unfinished_; left > 0; left = unfinished_) unfinished_.wait(left);
  }
  is_in_use_.store(false, std::memory_order_release);
}

void IntraOpPool::start_workers() {
  catch_status([&] {
    const auto threads = std::min<std::ptrdiff_t>(std::ssize(slots_), usable_cores());
    for (int i = 1; i < threads; ++i) {
      workers_.emplace_back([this, i](const std::stop_token& stop) { work(i, stop); });
    }
  });
  unavailable_ += static_cast<int>(slots_.size() - 1 - workers_.size());
}

bool IntraOpPool::try_shard(int index) {
  std::atomic<bool>& is_open = slots_[index].is_open;
  if (!is_open.load(std::memory_order_relaxed) || !is_open.exchange(false)) return false;
  (*shard_)(index);
  if (--unfinished_ == 0) unfinished_.notify_one();
  return true;
}

void IntraOpPool::work(int index, const std::stop_token& stop) {
  ContentionDetector contention;
  while (!stop.stop_requested()) {
    const bool is_wanted = spin_until([&] { return slots_[index].is_open.load(); });
    if (try_shard(index) && unavailable_ > 0) {
      for (int other = 1; other < std::ssize(slots_); ++other) try_shard(other);
    }
    if (const auto backoff = contention.backoff(); backoff.count() > 0) {
      ++unavailable_;
      sleep_unless_stopped(backoff, stop);
      --unavailable_;
      contention.restart();
    } else if (!is_wanted) {
      sleep(index, stop);
      contention.restart();
    }
  }
}

void IntraOpPool::sleep(int index, const std::stop_token& stop) {
  const int seen = wakeups_;
  ++sleepers_;
  if (!slots_[index].is_open && !stop.stop_requested()) wakeups_.wait(seen);
  --sleepers_;
}

}  // namespace troupe::cpu
