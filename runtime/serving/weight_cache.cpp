#include "runtime/serving/weight_cache.hpp"

#include <algorithm>

#include "messages/digest.hpp"
#include "messages/fail.hpp"
#include "messages/memory_budget.hpp"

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
  constexpr std::size_t listing = 512;
  std::size_t bytes = listing + tensor.byte_size();
  if (tensor.dtype() != DType::string) return bytes;
  for (const std::string& text : tensor.values<std::string>()) bytes += text.size();
  return bytes;
}

std::optional<Tensor> WeightCache::find(const std::string& digest) {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(digest);
  if (found == index_.end()) return {};
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->piece;
}

Tensor WeightCache::add(const std::string& digest, const Tensor& piece) {
  // Otherwise one client could plant weights in another's model.
  require(digest_of(piece) == digest, "a piece of the model does not match its digest");
  Entry entry{digest, uncharged_copy(piece), footprint(piece)};
  const std::scoped_lock lock(mutex_);
  if (entry.bytes > capacity_ || index_.contains(digest)) return entry.piece;
  for (used_ += entry.bytes; used_ > capacity_; entries_.pop_back()) {
    used_ -= entries_.back().bytes;
    index_.erase(entries_.back().digest);
  }
  entries_.push_front(std::move(entry));
  index_[entries_.front().digest] = entries_.begin();
  return entries_.front().piece;
}

}  // namespace troupe
