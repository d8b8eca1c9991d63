#pragma once

#include "devices/cuda/runtime/cuda_api.hpp"

namespace troupe::cuda {

/// A point in a stream of the current card.
class Event {
 public:
  /// One that has happened.
  Event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    event_ = {event, cudaEventDestroy};
  }

  explicit Event(cudaStream_t stream) : Event() { record(stream); }

  /// Moves it to after the work that `stream` has now.
  void record(cudaStream_t stream) {
    check(cudaEventRecord(event_.get(), stream), "record an event");
  }

  /// It does not wait.
  bool has_happened() const {
    const cudaError_t result = cudaEventQuery(event_.get());
    if (result == cudaErrorNotReady) {
      // The next launch must not take this for its own error.
      cudaGetLastError();
      return false;
    }
    check(result, "finish its work");
    return true;
  }

  /// Makes the work that `stream` gets from now on wait for it.
  void hold_back(cudaStream_t stream) const {
    check(cudaStreamWaitEvent(stream, event_.get(), 0), "order two streams");
  }

 private:
  Unique<cudaEvent_t> event_{nullptr, nullptr};
};

}  // namespace troupe::cuda
