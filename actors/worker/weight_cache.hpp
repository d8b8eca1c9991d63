#pragma once

#include <mutex>
#include <optional>

#include "messages/support/lru_cache.hpp"
#include "troupe/tensor.hpp"

namespace troupe {

/// The blobs of the models that a node was sent last, by digest, for all of its sessions. Any
/// thread may use it.
class WeightCache {
 public:
  explicit WeightCache(std::size_t capacity_bytes)
      : capacity_(capacity_bytes), blobs_(capacity_bytes) {}

  std::optional<Tensor> find(const std::string& digest);
  /// Returns a copy that counts against no session's budget. Throws unless `digest` is the blob's.
  Tensor add(const std::string& digest, const Tensor& blob);

 private:
  std::size_t capacity_;
  std::mutex mutex_;
  LruCache<std::string, Tensor> blobs_;
};

/// A tensor's memory, with the characters of its strings and the cost of an entry in a table.
std::size_t footprint(const Tensor& tensor);

}  // namespace troupe
