#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "troupe/tensor.hpp"

namespace troupe {

/// The pieces of the models that a node was sent last, by digest, for all of its sessions. Any
/// thread may use it.
class WeightCache {
 public:
  explicit WeightCache(std::size_t capacity_bytes) : capacity_(capacity_bytes) {}

  std::optional<Tensor> find(const std::string& digest);
  /// Returns a copy that counts against no session's budget. Throws unless `digest` is the piece's.
  Tensor add(const std::string& digest, const Tensor& piece);

 private:
  struct Entry {
    std::string digest;
    Tensor piece;
    std::size_t bytes = 0;
  };

  std::size_t capacity_;
  std::mutex mutex_;
  std::size_t used_ = 0;
  /// The most recently used first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
};

/// The memory that it takes, with the characters of its strings and the cost of listing it.
std::size_t footprint(const Tensor& tensor);

}  // namespace troupe
