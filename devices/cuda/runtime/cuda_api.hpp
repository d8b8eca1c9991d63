#pragma once

#include <cuda_runtime_api.h>

#include <memory>

// The plain use of the CUDA runtime.
namespace troupe::cuda {

/// Throws, naming `action`, unless `result` is success.
void check(cudaError_t result, const char* action);

/// Makes a card the calling thread's current one, and restores the one before.
class CurrentCard {
 public:
  explicit CurrentCard(int card);
  CurrentCard(const CurrentCard&) = delete;
  CurrentCard& operator=(const CurrentCard&) = delete;
  ~CurrentCard();

 private:
  int card_;
  int previous_ = 0;
};

/// One of the runtime's handles, with the function that destroys it.
template <class Handle>
using Unique = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

using OwnedStream = Unique<cudaStream_t>;

/// On the current card. It never waits for the default stream.
OwnedStream make_stream();

}  // namespace troupe::cuda
