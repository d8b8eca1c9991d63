#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "devices/cuda/runtime/stream.hpp"
#include "messages/support/lru_cache.hpp"

namespace troupe::cuda {

/// The function called "generated" of some source, loaded on a GPU.
class GeneratedKernel {
 public:
  /// The GPU must be the current one.
  GeneratedKernel(const std::string& source, int gpu);

  /// `argument` points to the function's one parameter.
  void launch(const Stream& stream, unsigned blocks, unsigned threads, void* argument) const;

 private:
  /// The driver may read it for as long as the library is loaded.
  std::string code_;
  std::unique_ptr<std::remove_pointer_t<cudaLibrary_t>, decltype(&cudaLibraryUnload)> library_;
  cudaKernel_t function_ = nullptr;
};

/// Compiles each source once for each GPU. Any thread may use it.
class KernelCache {
 public:
  /// When it has `capacity` kernels that no plan holds, it unloads the half that were asked for
  /// longest ago.
  explicit KernelCache(std::size_t capacity) : capacity_(capacity) {}

  static KernelCache& of_process();

  /// The stream's GPU must be the current one.
  std::shared_ptr<const GeneratedKernel> find_or_compile(const std::string& source,
                                                         const StreamPtr& stream);
  std::size_t size() const;

 private:
  void make_room();

  std::size_t capacity_;
  mutable std::mutex mutex_;
  /// A key is the GPU's number followed by the source.
  LruCache<std::string, std::shared_ptr<const GeneratedKernel>> entries_;
  /// Those on which its kernels may be queued.
  std::vector<std::weak_ptr<Stream>> streams_;
};

}  // namespace troupe::cuda
