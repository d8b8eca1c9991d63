#pragma once

#include <cstdint>

#include "devices/core/kernel.hpp"
#include "devices/ops/schema/operation.hpp"
#include "devices/ops/support/cancellation.hpp"
#include "messages/support/function_ref.hpp"

// How kernels use threads. Work is sharded by the planned number of threads, so the results do not
// depend on how many threads are actually available.
namespace troupe::cpu {

class IntraOpPool;

/// Splits [0, count) into `threads` equal shards that may run in parallel, and calls `body(first,
/// last)` on ranges that cover them. Rethrows what a shard throws.
void parallel_for(int threads, std::int64_t count,
                  FunctionRef<void(std::int64_t, std::int64_t)> body);

/// Calls `body(task, shard)` for each task below `count`. The tasks of one of the `threads` shards
/// run in order, so they can use that shard's scratch memory.
void for_each_task(int threads, std::int64_t count, FunctionRef<void(std::int64_t, int)> body);

/// Makes `parallel_for` split the shards of `op`'s kernel into chunks of a few milliseconds, and
/// check for cancellation between them.
KernelPtr interruptible(KernelPtr kernel, const Operation& op, int threads);

/// How many threads the kernel that is being prepared will have.
int planned_threads();
/// The pool of the calling thread's innermost ThreadScope, or null.
IntraOpPool* current_pool();

/// Sets the calling thread's planned thread count, and the pool that runs the shards. Without a
/// pool, the thread runs them itself.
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

/// Makes the calling thread and the pool's workers treat subnormal floats as zero, as TensorFlow's
/// threads do. An optimizer's decaying moments would otherwise slow down a hundredfold.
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
