#include "devices/cuda/codegen/kernel_cache.hpp"

#include <algorithm>

#include "devices/cuda/codegen/nvrtc.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

int architecture_of(int gpu) {
  int major = 0;
  int minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu), "query the GPU");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu), "query the GPU");
  return (10 * major) + minor;
}

}  // namespace

GeneratedKernel::GeneratedKernel(const std::string& source, int gpu)
    : code_(compile_source(source, architecture_of(gpu))), library_(nullptr, cudaLibraryUnload) {
  cudaLibrary_t library = nullptr;
  check(cudaLibraryLoadData(&library, code_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "load a generated kernel");
  library_.reset(library);
  check(cudaLibraryGetKernel(&function_, library, "generated"), "find a generated kernel");
  // Loading is lazy. This has it happen now, and not in the middle of a run.
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, function_), "load a generated kernel");
}

void GeneratedKernel::launch(const Stream& stream, unsigned blocks, unsigned threads,
                             void* argument) const {
  check(cudaLaunchKernel(function_, dim3(blocks), dim3(threads), &argument, 0, stream.handle()),
        "launch a kernel");
}

KernelCache& KernelCache::of_process() {
  // Never destroyed, because CUDA may have shut down by then.
  static KernelCache& cache = *std::make_unique<KernelCache>(1024).release();
  return cache;
}

std::shared_ptr<const GeneratedKernel> KernelCache::find_or_compile(const std::string& source,
                                                                    const StreamPtr& stream) {
  std::string key = fmt::format("{} {}", stream->gpu(), source);
  std::unique_lock lock(mutex_);
  const auto is_replaced = [&](const auto& each) {
    return each.expired() || each.lock() == stream;
  };
  std::erase_if(streams_, is_replaced);
  streams_.push_back(stream);
  if (const auto* found = entries_.find(key)) return *found;
  lock.unlock();
  auto kernel = std::make_shared<const GeneratedKernel>(source, stream->gpu());
  lock.lock();
  // Another thread may have compiled the same source meanwhile.
  if (const auto* found = entries_.find(key)) return *found;
  make_room();
  entries_.insert(std::move(key), kernel);
  return kernel;
}

std::size_t KernelCache::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

void KernelCache::make_room() {
  if (entries_.size() < capacity_) return;
  std::vector<std::string> idle;
  for (const auto& entry : entries_.entries()) {
    if (entry.value.use_count() == 1) idle.push_back(entry.key);
  }
  if (idle.size() < capacity_) return;
  // A plan can end while its launches are still queued.
  for (const auto& each : streams_) {
    if (const StreamPtr stream = each.lock()) stream->synchronize();
  }
  for (const std::string& key : std::span(idle).subspan(capacity_ / 2)) entries_.erase(key);
}

}  // namespace troupe::cuda
