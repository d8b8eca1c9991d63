// The CUDA runtime's memory and copies, as far as Troupe calls them.

#include <sys/mman.h>

#include <cstring>

#include "tests/devices/cuda/emulator/machine.hpp"

using namespace troupe::emulator;

struct CUmemPoolHandle_st {
  int gpu = 0;
};

namespace {

constexpr std::size_t page_bytes = 4096;
/// Beyond this, a freed block goes back to the system, and reads as zeros.
constexpr std::size_t max_spoilt_bytes = std::size_t{64} << 10;

Work fill(void* start, int value, std::size_t bytes) {
  return [=] { return std::memset(start, value, bytes) != nullptr; };
}

Work discard(void* start, std::size_t bytes) {
  if (bytes <= max_spoilt_bytes) return fill(start, 0xff, bytes);
  return [=]() mutable {
    std::align(page_bytes, 1, start, bytes);
    madvise(start, bytes / page_bytes * page_bytes, MADV_DONTNEED);
    return true;
  };
}

bool is_pinned(const Machine& machine, const void* address) {
  const auto after = machine.pinned.upper_bound(static_cast<const char*>(address));
  return after != machine.pinned.begin() &&
         address < std::prev(after)->first + std::prev(after)->second;
}

}  // namespace

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return call([&](Machine&) {
    if (properties->allocType != cudaMemAllocationTypePinned) return cudaErrorInvalidValue;
    return answer(pool, new CUmemPoolHandle_st{properties->location.id});
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) {
  return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  delete pool;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return call([&](Machine& machine) {
    if (machine.breaks_capture()) return cudaErrorStreamCaptureUnsupported;
    *memory = machine.memory.allocate(bytes, pool->gpu);
    if (*memory == nullptr) return cudaErrorMemoryAllocation;
    machine.queue(stream)->push(fill(*memory, 0xff, bytes));
    return cudaSuccess;
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return call([&](Machine& machine) {
    if (machine.breaks_capture()) return cudaErrorStreamCaptureUnsupported;
    const auto block = machine.memory.release(memory);
    if (!block) return cudaErrorInvalidValue;
    machine.queue(stream)->push(discard(memory, block->bytes));
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  CUmemPoolHandle_st pool{Machine::current_gpu()};
  const cudaError_t result = cudaMallocFromPoolAsync(memory, bytes, &pool, nullptr);
  return result == cudaSuccess ? cudaStreamSynchronize(nullptr) : result;
}

cudaError_t cudaFree(void* memory) {
  const cudaError_t result = cudaDeviceSynchronize();
  return result != cudaSuccess || memory == nullptr ? result : cudaFreeAsync(memory, nullptr);
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return call([&](Machine& machine) {
    if (machine.breaks_capture()) return cudaErrorStreamCaptureUnsupported;
    char* block = new char[bytes];
    machine.pinned[block] = bytes;
    return answer(memory, block);
  });
}

cudaError_t cudaFreeHost(void* memory) {
  if (const cudaError_t result = cudaDeviceSynchronize(); result != cudaSuccess) return result;
  return call([&](Machine& machine) {
    if (machine.pinned.erase(static_cast<char*>(memory)) == 0) return cudaErrorInvalidValue;
    delete[] static_cast<char*>(memory);
    return cudaSuccess;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return call([&](Machine& machine) {
    *attributes = {};
    if (const auto block = machine.memory.find(address, 1)) {
      attributes->type = cudaMemoryTypeDevice;
      attributes->device = block->gpu;
    } else if (is_pinned(machine, address)) {
      attributes->type = cudaMemoryTypeHost;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  return call([&](Machine& machine) {
    if (!machine.memory.find(memory, bytes)) return cudaErrorInvalidValue;
    machine.queue(stream)->push(fill(memory, value, bytes));
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  bool is_pageable = false;
  const cudaError_t result = call([&](Machine& machine) {
    const bool to_gpu = machine.memory.find(to, bytes).has_value();
    const bool from_gpu = machine.memory.find(from, bytes).has_value();
    if (kind != cudaMemcpyDefault && kind != (from_gpu ? 2 : 0) + (to_gpu ? 1 : 0)) {
      return cudaErrorInvalidValue;
    }
    is_pageable = (!to_gpu && !is_pinned(machine, to)) || (!from_gpu && !is_pinned(machine, from));
    machine.queue(stream)->push([=] { return std::memcpy(to, from, bytes) != nullptr; });
    return cudaSuccess;
  });
  // The driver may wait for the stream when it has to stage a copy.
  return result == cudaSuccess && is_pageable ? cudaStreamSynchronize(stream) : result;
}
