#include "devices/cpu/threads.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <mutex>
#include <utility>

#include "devices/cpu/intra_op_pool.hpp"
#include "devices/step_state.hpp"
#include "messages/fail.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace troupe::cpu {
namespace {

#ifdef __x86_64__
// MXCSR's flush-to-zero and denormals-are-zero.
constexpr std::uint64_t flush_bits = 0x8040;

std::uint64_t float_mode() {
  return _mm_getcsr();
}

void set_float_mode(std::uint64_t mode) {
  _mm_setcsr(static_cast<unsigned>(mode));
}
#else
constexpr std::uint64_t flush_bits = 0;

std::uint64_t float_mode() {
  return 0;
}

void set_float_mode(std::uint64_t /*mode*/) {}
#endif

/// What a kernel's shares inherit from it.
struct Interruption {
  const std::atomic<bool>* cancelled = nullptr;
  /// Into how many stretches a share is cut.
  std::int64_t stretches = 1;
};

struct ThreadState {
  int planned_threads = 1;
  IntraOpPool* pool = nullptr;
  Interruption interruption;
};
thread_local ThreadState thread_state;

class InterruptionScope {
 public:
  explicit InterruptionScope(Interruption inner)
      : outer_(std::exchange(thread_state.interruption, inner)) {}
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;
  ~InterruptionScope() { thread_state.interruption = outer_; }

 private:
  Interruption outer_;
};

void run_stretches(Interruption interruption, std::int64_t first, std::int64_t last,
                   FunctionRef<void(std::int64_t, std::int64_t)> body) {
  // Loops within a stretch are not cut again.
  const InterruptionScope scope({interruption.cancelled});
  const std::int64_t length = (last - first + interruption.stretches - 1) / interruption.stretches;
  for (; last - first > length; first += length) {
    body(first, first + length);
    check_cancelled();
  }
  body(first, last);
}

}  // namespace

void parallel_for(int threads, std::int64_t count,
                  FunctionRef<void(std::int64_t, std::int64_t)> body) {
  IntraOpPool* const pool = thread_state.pool;
  const Interruption interruption = thread_state.interruption;
  if (threads == 1 || count <= 1) {
    return interruption.stretches == 1 ? body(0, count)
                                       : run_stretches(interruption, 0, count, body);
  }
  const int shares = static_cast<int>(std::min<std::int64_t>(threads, count));
  // The first share's error is reported, whichever fails sooner.
  std::mutex failing;
  int failed_share = shares;
  std::exception_ptr failure;
  const auto run_share = [&, body, shares, count, inherited = interruption,
                          mode = float_mode()](int share) {
    set_float_mode(mode);
    try {
      run_stretches(inherited, count * share / shares, count * (share + 1) / shares, body);
    } catch (...) {
      const std::scoped_lock lock(failing);
      if (share < failed_share) failure = std::current_exception();
      failed_share = std::min(failed_share, share);
    }
  };
  if (pool != nullptr) {
    pool->run(shares, run_share);
  } else {
    for (int share = 0; share < shares; ++share) run_share(share);
  }
  if (failure) std::rethrow_exception(failure);
}

void for_each_task(int threads, std::int64_t count, FunctionRef<void(std::int64_t, int)> body) {
  const int shares = static_cast<int>(std::min<std::int64_t>(threads, count));
  parallel_for(threads, shares, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t share = first; share < last; ++share) {
      for (std::int64_t task = count * share / shares; task < count * (share + 1) / shares;
           ++task) {
        check_cancelled();
        body(task, static_cast<int>(share));
      }
    }
  });
}

void check_cancelled() {
  const std::atomic<bool>* cancelled = thread_state.interruption.cancelled;
  if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) {
    fail(Code::cancelled, "the step has ended");
  }
}

KernelPtr interruptible(KernelPtr kernel, double work, int threads) {
  // About 2 ms, which leaves room for kernels that are far slower than their estimate.
  constexpr double work_per_stretch = 1e8;
  constexpr double max_stretches = 1e6;
  const auto stretches = static_cast<std::int64_t>(
      std::clamp(std::ceil(work / threads / work_per_stretch), 1.0, max_stretches));
  const Kernel::Needs needs = kernel->needs();
  return make_kernel(
      [kernel = std::move(kernel), stretches](const KernelCall& call) {
        const InterruptionScope scope(
            {call.step != nullptr ? &call.step->cancelled : nullptr, stretches});
        kernel->run(call);
      },
      needs);
}

int planned_threads() {
  return thread_state.planned_threads;
}

ThreadScope::ThreadScope(int threads, IntraOpPool* pool)
    : outer_threads_(std::exchange(thread_state.planned_threads, threads)),
      outer_pool_(std::exchange(thread_state.pool, pool)) {}

ThreadScope::~ThreadScope() {
  thread_state.planned_threads = outer_threads_;
  thread_state.pool = outer_pool_;
}

FlushDenormals::FlushDenormals() : previous_(float_mode()) {
  set_float_mode(previous_ | flush_bits);
}

FlushDenormals::~FlushDenormals() {
  set_float_mode(previous_);
}

}  // namespace troupe::cpu
