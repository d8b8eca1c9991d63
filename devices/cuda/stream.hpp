#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <memory>
#include <mutex>

#include "messages/buffer.hpp"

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
  int previous_ = 0;
};

/// A card's stream, with a memory pool in the stream's order. All work on the card goes through it,
/// so memory can be freed as soon as its last kernel has been queued. Any thread may use it.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  explicit Stream(int card);

  int card() const { return card_; }
  cudaStream_t handle() const { return stream_.get(); }

  std::shared_ptr<Buffer> allocate(std::size_t bytes);
  bool holds(const Tensor& tensor) const;
  /// Returns once the bytes are staged, before they have arrived.
  Tensor upload(const Tensor& on_host);
  /// Waits for everything that is queued before it.
  Tensor download(const Tensor& on_card);
  void synchronize() const;

 private:
  class CardBuffer;

  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

  /// Pinned host memory. Copies from pageable memory would make the host wait for the stream.
  struct Stage {
    Owned<void*> memory{nullptr, nullptr};
    /// Recorded after the last copy that uses the memory.
    Owned<cudaEvent_t> released{nullptr, nullptr};
  };

  static constexpr std::size_t stage_bytes = std::size_t{1} << 20;

  /// The next stage in turn, once it is free. The caller holds the lock.
  Stage& next_stage();
  void copy_through(Stage& stage, void* to, const void* from, std::size_t bytes,
                    cudaMemcpyKind kind) const;

  int card_;
  Owned<cudaStream_t> stream_{nullptr, nullptr};
  Owned<cudaMemPool_t> pool_{nullptr, nullptr};
  std::mutex staging_;
  std::array<Stage, 8> stages_;
  std::size_t stages_used_ = 0;
};

using StreamPtr = std::shared_ptr<Stream>;

}  // namespace troupe::cuda
