// The part of the CUDA runtime that Troupe calls.

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "tests/devices/cuda/emulator/stream.hpp"

struct CUevent_st {
  /// How much of the queue comes before it.
  std::uint64_t position = 0;
};

namespace troupe::emulator {
namespace {

class Card {
 public:
  static Card& get() {
    static Card card;
    return card;
  }

  std::uint64_t enqueue(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(work));
    return done_ + queue_.size();
  }

  void run_until(std::uint64_t position) {
    const std::scoped_lock lock(mutex_);
    mprotect(memory_, capacity, PROT_READ | PROT_WRITE);
    for (; done_ < position && !queue_.empty(); ++done_, queue_.pop_front()) queue_.front()();
    mprotect(memory_, capacity, PROT_NONE);
  }

  /// No address is used twice. Null when the card is full.
  void* allocate(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (bytes > capacity - used_) return nullptr;
    void* block = memory_ + used_;
    used_ += (bytes + alignment - 1) / alignment * alignment;
    sizes_[block] = bytes;
    spoil(block);
    return block;
  }

  void release(void* block) {
    const std::scoped_lock lock(mutex_);
    spoil(block);
    sizes_.erase(block);
  }

 private:
  static constexpr std::size_t capacity = std::size_t{1} << 30;
  static constexpr std::size_t alignment = 256;

  void spoil(void* block) {
    queue_.emplace_back([block, bytes = sizes_.at(block)] { std::memset(block, 0xff, bytes); });
  }

  std::mutex mutex_;
  std::deque<std::function<void()>> queue_;
  std::uint64_t done_ = 0;
  char* memory_ = static_cast<char*>(
      mmap(nullptr, capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::size_t used_ = 0;
  std::map<void*, std::size_t> sizes_;
};

template <class Target, class Source>
cudaError_t answer(Target* target, Source value) {
  *target = value;
  return cudaSuccess;
}

}  // namespace

void enqueue(std::function<void()> work) {
  Card::get().enqueue(std::move(work));
}

}  // namespace troupe::emulator

using troupe::emulator::answer;
using troupe::emulator::Card;

// clang-format off
cudaError_t cudaGetDeviceCount(int* count) { return answer(count, 1); }
cudaError_t cudaGetDevice(int* device) { return answer(device, 0); }
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "an emulated error"; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return answer(stream, nullptr); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps*) { return answer(pool, nullptr); }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return cudaSuccess; }
cudaError_t cudaMallocHost(void** ptr, size_t size) { return answer(ptr, new char[size]); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return answer(event, new CUevent_st); }
// clang-format on

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  Card::get().run_until(UINT64_MAX);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* ptr) {
  cudaStreamSynchronize(nullptr);
  delete[] static_cast<char*>(ptr);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  return answer(&event->position, Card::get().enqueue([] {}));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  Card::get().run_until(event->position);
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** ptr, size_t size, cudaMemPool_t, cudaStream_t) {
  *ptr = Card::get().allocate(size);
  return *ptr != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeAsync(void* ptr, cudaStream_t) {
  Card::get().release(ptr);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind,
                            cudaStream_t) {
  Card::get().enqueue([=] { std::memcpy(dst, src, count); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* ptr, int value, size_t count, cudaStream_t) {
  Card::get().enqueue([=] { std::memset(ptr, value, count); });
  return cudaSuccess;
}
