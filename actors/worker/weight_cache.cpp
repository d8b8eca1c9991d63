#include "actors/worker/weight_cache.hpp"

#include <algorithm>

#include "messages/core/digest.hpp"
#include "messages/core/memory_budget.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Tensor uncharged_copy(const Tensor& tensor) {
  const MemoryBudget::Ptr none;
  const MemoryBudget::Scope uncharged(none);
  if (tensor.dtype() == DType::string) {
    return Tensor::from(tensor.values<std::string>(), tensor.shape());
  }
  return Tensor::build(tensor.dtype(), tensor.shape(), [&](void* memory) {
    std::copy_n(static_cast<const char*>(tensor.data()), tensor.byte_size(),
                static_cast<char*>(memory));
  });
}

}  // namespace

std::size_t footprint(const Tensor& tensor) {
  constexpr std::size_t entry_bytes = 512;
  std::size_t bytes = entry_bytes + tensor.byte_size();
  if (tensor.dtype() != DType::string) return bytes;
  for (const std::string& text : tensor.values<std::string>()) bytes += text.size();
  return bytes;
}

std::optional<Tensor> WeightCache::find(const std::string& digest) {
  const std::scoped_lock lock(mutex_);
  const Tensor* blob = blobs_.find(digest);
  return blob != nullptr ? std::optional(*blob) : std::nullopt;
}

Tensor WeightCache::add(const std::string& digest, const Tensor& blob) {
  // Otherwise one client could plant weights in another's model.
  require(digest_of(blob) == digest, "a blob of the model does not match its digest");
  Tensor copy = uncharged_copy(blob);
  const std::size_t bytes = footprint(blob);
  const std::scoped_lock lock(mutex_);
  if (bytes <= capacity_) blobs_.insert(digest, copy, bytes);
  return copy;
}

}  // namespace troupe
