#include "devices/cpu/support/threads.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <mutex>
#include <utility>

#include "devices/cpu/support/intra_op_pool.hpp"
#include "devices/ops/schema/registry.hpp"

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

constexpr double min_stretch_work = 2e5;

struct ThreadState {
  int planned_threads = 1;
  IntraOpPool* pool = nullptr;
  /// Into how many stretches the running kernel's shares are cut.
  std::int64_t stretches = 1;
};
thread_local ThreadState thread_state;

class StretchScope {
 public:
  explicit StretchScope(std::int64_t stretches)
      : outer_(std::exchange(thread_state.stretches, stretches)) {}
  StretchScope(const StretchScope&) = delete;
  StretchScope& operator=(const StretchScope&) = delete;
  ~StretchScope() { thread_state.stretches = outer_; }

 private:
  std::int64_t outer_;
};

void run_stretches(std::int64_t stretches, std::int64_t first, std::int64_t last,
                   FunctionRef<void(std::int64_t, std::int64_t)> body) {
  if (stretches == 1) return body(first, last);
  // Loops within a stretch are not cut again.
  const StretchScope scope(1);
  const std::int64_t length = (last - first + stretches - 1) / stretches;
  for (; last - first > length; first += length) {
    body(first, first + length);
    check_cancelled();
  }
  body(first, last);
}

/// Estimates are good for products, and these others lose speed in short stretches. The rest may
/// take a hundred times as long as theirs say, and longer with strings.
double work_per_stretch(const Operation& op) {
  const OpDefinition& definition = op.definition();
  if (definition.multiply_adds != nullptr || definition.family == Family::reduction ||
      op.op().find("BatchNorm") != std::string::npos) {
    return 1e8;
  }
  const bool has_strings = (op.input_count() > 0 && op.dtype(0) == DType::string) ||
                           (!op.outputs().empty() && op.output().dtype == DType::string);
  return has_strings ? min_stretch_work : 4e6;
}

}  // namespace

void parallel_for(int threads, std::int64_t count,
                  FunctionRef<void(std::int64_t, std::int64_t)> body) {
  IntraOpPool* const pool = thread_state.pool;
  const std::int64_t stretches = thread_state.stretches;
  if (threads == 1 || count <= 1) return run_stretches(stretches, 0, count, body);
  const int shares = static_cast<int>(std::min<std::int64_t>(threads, count));
  // The first share's error is reported, whichever fails sooner.
  std::mutex failing;
  int failed_share = shares;
  std::exception_ptr failure;
  const auto run_share = [&, body, shares, count, stretches, cancelled = CancelScope::flag(),
                          mode = float_mode()](int share) {
    set_float_mode(mode);
    const CancelScope scope(cancelled);
    try {
      run_stretches(stretches, count * share / shares, count * (share + 1) / shares, body);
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

KernelPtr interruptible(KernelPtr kernel, const Operation& op, int threads) {
  constexpr double max_stretches = 1e6;
  const double work = estimate_work(op) / threads;
  if (work <= min_stretch_work || work <= work_per_stretch(op)) return kernel;
  const auto stretches =
      static_cast<std::int64_t>(std::min(std::ceil(work / work_per_stretch(op)), max_stretches));
  const Kernel::Needs needs = kernel->needs();
  return make_kernel(
      [kernel = std::move(kernel), stretches](const KernelCall& call) {
        const StretchScope scope(stretches);
        kernel->run(call);
      },
      needs);
}

int planned_threads() {
  return thread_state.planned_threads;
}

IntraOpPool* current_pool() {
  return thread_state.pool;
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
