#pragma once

#include "devices/cuda/runtime/cuda_api.hpp"

namespace troupe::cuda {

/// A CUDA event of the current GPU.
class Event {
 public:
  /// An event that has not been recorded, and so counts as complete.
  Event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    event_ = {event, cudaEventDestroy};
  }

  explicit Event(cudaStream_t stream) : Event() { record(stream); }

  /// Records the event after the work that is now on `stream`.
  void record(cudaStream_t stream) {
    check(cudaEventRecord(event_.get(), stream), "record an event");
  }

  /// Does not block.
  bool is_complete() const {
    const cudaError_t result = cudaEventQuery(event_.get());
    if (result == cudaErrorNotReady) {
      // The next launch must not take this for its own error.
      cudaGetLastError();
      return false;
    }
    check(result, "finish its work");
    return true;
  }

  /// Makes all later work on `stream` wait for this event.
  void make_stream_wait(cudaStream_t stream) const {
    check(cudaStreamWaitEvent(stream, event_.get(), 0), "order two streams");
  }

 private:
  UniqueHandle<cudaEvent_t> event_{nullptr, nullptr};
};

}  // namespace troupe::cuda
