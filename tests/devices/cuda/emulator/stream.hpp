#pragma once

#include <cuda_runtime_api.h>

#include <functional>

// Emulated GPUs, for the faults that need no hardware to find. A stream advances only as far as
// someone waits for it, the host faults if it touches a GPU's memory, and memory that is new or
// freed reads as NaN. TROUPE_EMULATED_GPUS says how many there are.
namespace troupe::emulator {

/// If the stream is being captured, `work` runs at each launch of the graph instead.
void enqueue(cudaStream_t stream, std::function<void()> work);
/// Holds up `stream` until `attempt` returns true. It is tried, with the GPUs' memory open,
/// whenever someone waits or queries. It must neither block nor call CUDA.
void enqueue_until(cudaStream_t stream, std::function<bool()> attempt);

/// Queues a kernel that faults. Once that has run, every call returns `error`.
void fail_with(cudaStream_t stream, cudaError_t error);
/// Clears a sticky error, which on a real GPU takes a new process.
void forget_failure();

}  // namespace troupe::emulator
