#pragma once

#include <cstdint>

#include "devices/core/kernel.hpp"
#include "devices/function_ref.hpp"
#include "devices/ops/schema/operation.hpp"
#include "devices/ops/support/cancellation.hpp"

// How kernels use threads. Work is cut by the number that was planned, so the results are the same
// however many turn up.
namespace troupe::cpu {

class IntraOpPool;

/// Calls `body(first, last)` on stretches that cover [0, count), in `threads` equal shares that may
/// run at once. Rethrows what a share throws.
void parallel_for(int threads, std::int64_t count,
                  FunctionRef<void(std::int64_t, std::int64_t)> body);

/// Calls `body(task, share)` for each task below `count`. The tasks of one of the `threads` shares
/// run in order, so they can use that share's scratch memory.
void for_each_task(int threads, std::int64_t count, FunctionRef<void(std::int64_t, int)> body);

/// Has `parallel_for` cut the shares of `op`'s kernel into stretches of some milliseconds, and
/// check for a cancel between them.
KernelPtr interruptible(KernelPtr kernel, const Operation& op, int threads);

/// The threads that the kernel which is being prepared will have.
int planned_threads();
/// That of the calling thread's innermost ThreadScope, or null.
IntraOpPool* current_pool();

/// Gives the calling thread `threads` to plan for, and the pool that runs their shares. Without a
/// pool, it does the shares itself.
class ThreadScope {
 public:
  ThreadScope(int threads, IntraOpPool* pool);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

 private:
  int outer_threads_;
  IntraOpPool* outer_pool_;
};

/// Makes the calling thread and its helpers treat subnormal floats as zero, as TensorFlow's threads
/// do. An optimizer's decaying moments would otherwise slow down a hundredfold.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  std::uint64_t previous_;
};

}  // namespace troupe::cpu
