#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "runtime/eager/instance.hpp"
#include "troupe/context.hpp"

namespace troupe {

/// The instances that were used last, by key. Any thread may use it.
class KernelCache {
 public:
  explicit KernelCache(std::size_t capacity) : capacity_(capacity) {}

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
  using Instances = std::list<InstancePtr>;

  void drop(Instances::iterator instance, Instances& dropped);

  std::size_t capacity_;
  mutable std::mutex mutex_;
  /// The most recently used first.
  Instances instances_;
  std::unordered_map<Fingerprint, Instances::iterator, Fingerprint::Hash> index_;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

}  // namespace troupe
