#pragma once

#include <mutex>

#include "messages/support/lru_cache.hpp"
#include "runtime/eager/instance.hpp"
#include "troupe/context.hpp"

namespace troupe {

/// The instances that were used last, by key. Any thread may use it.
class KernelCache {
 public:
  explicit KernelCache(std::size_t capacity) : instances_(capacity) {}

  /// Null on a miss.
  InstancePtr find(const Fingerprint& key);
  /// That of any instance with this `routine_key`, or null.
  std::shared_ptr<PlacedFunction> find_routine(const Fingerprint& routine_key) const;
  /// Replaces an instance with the same key.
  void add(InstancePtr instance);
  void drop_function(std::uint64_t id);
  void clear();
  KernelCacheStats stats() const;

 private:
  using Instances = LruCache<Fingerprint, InstancePtr, Fingerprint::Hash>;

  mutable std::mutex mutex_;
  Instances instances_;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

}  // namespace troupe
