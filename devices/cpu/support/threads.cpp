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

constexpr double min_chunk_work = 2e5;

struct ThreadState {
  int planned_threads = 1;
  IntraOpPool* pool = nullptr;
  /// How many chunks each shard of the running kernel is split into.
  std::int64_t chunks = 1;
};
thread_local ThreadState thread_state;

class ChunkScope {
 public:
  explicit ChunkScope(std::int64_t chunks) : outer_(std::exchange(thread_state.chunks, chunks)) {}
  ChunkScope(const ChunkScope&) = delete;
  ChunkScope& operator=(const ChunkScope&) = delete;
  ~ChunkScope() { thread_state.chunks = outer_; }

 private:
  std::int64_t outer_;
};

void run_chunks(std::int64_t chunks, std::int64_t first, std::int64_t last,
                FunctionRef<void(std::int64_t, std::int64_t)> body) {
  if (chunks == 1) return body(first, last);
  // Loops within a chunk are not split again.
  const ChunkScope scope(1);
  const std::int64_t length = (last - first + chunks - 1) / chunks;
  for (; last - first > length; first += length) {
    body(first, first + length);
    check_cancelled();
  }
  body(first, last);
}

/// Work estimates are accurate for matmuls and convolutions, and reductions and batch norms lose
/// speed in short chunks. Other ops may take a hundred times as long as estimated, and longer with
/// strings.
double work_per_chunk(const Operation& op) {
  const OpDefinition& definition = op.definition();
  if (definition.multiply_adds != nullptr || definition.family == Family::reduction ||
      op.op().find("BatchNorm") != std::string::npos) {
    return 1e8;
  }
  const bool has_strings = (op.input_count() > 0 && op.dtype(0) == DType::string) ||
                           (!op.outputs().empty() && op.output().dtype == DType::string);
  return has_strings ? min_chunk_work : 4e6;
}

}  // namespace

void parallel_for(int threads, std::int64_t count,
                  FunctionRef<void(std::int64_t, std::int64_t)> body) {
  IntraOpPool* const pool = thread_state.pool;
  const std::int64_t chunks = thread_state.chunks;
  if (threads == 1 || count <= 1) return run_chunks(chunks, 0, count, body);
  const int shards = static_cast<int>(std::min<std::int64_t>(threads, count));
  // The lowest failing shard's error is reported, whichever fails first in time.
  std::mutex failing;
  int failed_shard = shards;
  std::exception_ptr failure;
  const auto run_shard = [&, body, shards, count, chunks, cancelled = CancelScope::flag(),
                          mode = float_mode()](int shard) {
    set_float_mode(mode);
    const CancelScope scope(cancelled);
    try {
      run_chunks(chunks, count * shard / shards, count * (shard + 1) / shards, body);
    } catch (...) {
      const std::scoped_lock lock(failing);
      if (shard < failed_shard) failure = std::current_exception();
      failed_shard = std::min(failed_shard, shard);
    }
  };
  if (pool != nullptr) {
    pool->run(shards, run_shard);
  } else {
    for (int shard = 0; shard < shards; ++shard) run_shard(shard);
  }
  if (failure) std::rethrow_exception(failure);
}

void for_each_task(int threads, std::int64_t count, FunctionRef<void(std::int64_t, int)> body) {
  const int shards = static_cast<int>(std::min<std::int64_t>(threads, count));
  parallel_for(threads, shards, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t shard = first; shard < last; ++shard) {
      for (std::int64_t task = count * shard / shards; task < count * (shard + 1) / shards;
           ++task) {
        check_cancelled();
        body(task, static_cast<int>(shard));
      }
    }
  });
}

KernelPtr interruptible(KernelPtr kernel, const Operation& op, int threads) {
  constexpr double max_chunks = 1e6;
  const double work = estimate_work(op) / threads;
  if (work <= min_chunk_work || work <= work_per_chunk(op)) return kernel;
  const auto chunks =
      static_cast<std::int64_t>(std::min(std::ceil(work / work_per_chunk(op)), max_chunks));
  const Kernel::Needs needs = kernel->needs();
  return make_kernel(
      [kernel = std::move(kernel), chunks](const KernelCall& call) {
        const ChunkScope scope(chunks);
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
