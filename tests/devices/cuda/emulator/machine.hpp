#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

// The state behind the emulated CUDA runtime.
namespace troupe::emulator {

/// Returns whether it is done.
using Work = std::function<bool()>;

struct Capture {
  std::thread::id thread;
  bool is_relaxed = false;
  bool is_invalid = false;
  std::vector<Work> work;
};

/// What a stream has yet to do.
struct Queue {
  int gpu = 0;
  std::deque<Work> work;
  std::uint64_t done = 0;
  std::optional<Capture> capture;

  void push(Work more);
};

/// The point after some of a queue's work.
struct Position {
  static Position end_of(const std::shared_ptr<Queue>& queue) {
    return {queue, queue->done + queue->work.size()};
  }

  std::shared_ptr<Queue> queue;
  std::uint64_t count = 0;
};

/// All the GPUs' memory. No address is used twice.
class Memory {
 public:
  struct Block {
    std::size_t bytes = 0;
    int gpu = 0;
  };

  Memory();

  /// Null when the GPUs are full.
  void* allocate(std::size_t bytes, int gpu);
  /// Nothing unless `start` is that of a live block.
  std::optional<Block> release(void* start);
  /// The live block that has all of these bytes.
  std::optional<Block> find(const void* address, std::size_t bytes) const;
  void set_open(bool is_open) const;

 private:
  char* start_;
  std::size_t used_ = 0;
  std::size_t live_ = 0;
  std::map<const char*, Block> blocks_;
};

/// Hold the machine's mutex while using it.
struct Machine {
  static Machine& get();
  static int gpus();
  /// The calling thread's.
  static int& current_gpu();

  /// Throws for a stream that does not exist.
  const std::shared_ptr<Queue>& queue(cudaStream_t stream);
  /// Runs what `position` depends on and nothing else, and says whether it has got there.
  bool advance(const Position& position);
  /// Call it for an operation that a capturing thread must not do. It invalidates the capture.
  bool breaks_capture();

  std::mutex mutex;
  Memory memory;
  /// The sizes of pinned blocks of host memory.
  std::map<const char*, std::size_t> pinned;
  std::map<cudaStream_t, std::shared_ptr<Queue>> streams;
  std::map<int, std::shared_ptr<Queue>> default_streams;
  cudaError_t failure = cudaSuccess;
  int advancing = 0;
};

/// Keeps an error for cudaGetLastError.
cudaError_t noted(cudaError_t result);

/// The body of one call of the runtime.
template <class Body>
cudaError_t call(Body body) {
  Machine& machine = Machine::get();
  const std::scoped_lock lock(machine.mutex);
  return noted(machine.failure != cudaSuccess ? machine.failure : body(machine));
}

template <class Target, class Source>
cudaError_t answer(Target* target, const Source& value) {
  *target = value;
  return cudaSuccess;
}

}  // namespace troupe::emulator
