#pragma once

#include <cuda_runtime_api.h>

#include <functional>

// An emulated card, for the faults that need no hardware to find. Work runs only when someone waits
// for it, the host faults if it touches the card's memory, and freed memory turns into NaN.
namespace troupe::emulator {

/// All streams are one queue.
void enqueue(std::function<void()> work);
inline void enqueue(cudaStream_t /*stream*/, std::function<void()> work) {
  enqueue(std::move(work));
}

}  // namespace troupe::emulator
