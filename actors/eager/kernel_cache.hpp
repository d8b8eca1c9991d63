#pragma once

#include <mutex>

#include "actors/eager/cached_kernel.hpp"
#include "messages/support/lru_cache.hpp"

namespace troupe {

/// An LRU cache of compiled ops and functions. Any thread may use it.
class KernelCache {
 public:
  struct Stats {
    std::size_t size = 0;
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
  };

  explicit KernelCache(std::size_t capacity)
      : kernels_(capacity), templates_(capacity), streams_(capacity) {}

  /// Null on a miss.
  CachedKernelPtr find(const Fingerprint& key);
  /// The placed function of any kernel with this key, or null.
  std::shared_ptr<PlacedCall> find_placed(const Fingerprint& placement_key) const;
  /// Replaces a kernel with the same key.
  void add(const Fingerprint& key, CachedKernelPtr kernel);
  /// A template is an op's kernel that can be resized. Its key leaves out the exact sizes.
  CachedKernelPtr find_template(const Fingerprint& key);
  void add_template(const Fingerprint& key, CachedKernelPtr kernel);
  /// Gives a random op the stream that it has had with these attributes, whatever its shapes.
  void attach_stream(GraphNode& node);
  void drop_function(std::uint64_t id);
  void clear();
  Stats stats() const;

 private:
  using Kernels = LruCache<Fingerprint, CachedKernelPtr, Fingerprint::Hash>;

  mutable std::mutex mutex_;
  Kernels kernels_;
  Kernels templates_;
  LruCache<Fingerprint, Attribute, Fingerprint::Hash> streams_;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

}  // namespace troupe
