#include "runtime/eager/kernel_cache.hpp"

#include <algorithm>

namespace troupe {

InstancePtr KernelCache::find(const Fingerprint& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) {
    ++misses_;
    return nullptr;
  }
  ++hits_;
  instances_.splice(instances_.begin(), instances_, found->second);
  return *found->second;
}

std::shared_ptr<PlacedFunction> KernelCache::find_routine(const Fingerprint& routine_key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(instances_, routine_key, &Instance::routine_key);
  return found != instances_.end() ? (*found)->routine : nullptr;
}

// Here and below, instances are destroyed after the lock has been released.
void KernelCache::add(InstancePtr instance) {
  Instances dropped;
  const std::scoped_lock lock(mutex_);
  if (const auto found = index_.find(instance->key); found != index_.end()) {
    drop(found->second, dropped);
  }
  instances_.push_front(std::move(instance));
  index_[instances_.front()->key] = instances_.begin();
  if (instances_.size() > capacity_) drop(std::prev(instances_.end()), dropped);
}

void KernelCache::drop_function(std::uint64_t id) {
  Instances dropped;
  const std::scoped_lock lock(mutex_);
  for (auto next = instances_.begin(); next != instances_.end();) {
    if (const auto instance = next++; (*instance)->function == id) drop(instance, dropped);
  }
}

void KernelCache::clear() {
  Instances dropped;
  const std::scoped_lock lock(mutex_);
  index_.clear();
  dropped.swap(instances_);
}

KernelCacheStats KernelCache::stats() const {
  const std::scoped_lock lock(mutex_);
  return {instances_.size(), hits_, misses_};
}

void KernelCache::drop(Instances::iterator instance, Instances& dropped) {
  index_.erase((*instance)->key);
  dropped.splice(dropped.end(), instances_, instance);
}

}  // namespace troupe
