#include "runtime/eager/kernel_cache.hpp"

namespace troupe {

InstancePtr KernelCache::find(const Fingerprint& key) {
  const std::scoped_lock lock(mutex_);
  const auto* found = instances_.find(key);
  ++(found != nullptr ? hits_ : misses_);
  return found != nullptr ? *found : nullptr;
}

std::shared_ptr<PlacedFunction> KernelCache::find_routine(const Fingerprint& routine_key) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : instances_.entries()) {
    if (entry.value->routine_key == routine_key) return entry.value->routine;
  }
  return nullptr;
}

// Here and below, instances are destroyed after the lock has been released.
void KernelCache::add(InstancePtr instance) {
  Instances::Entries dropped;
  const std::scoped_lock lock(mutex_);
  const Fingerprint key = instance->key;
  dropped = instances_.insert(key, std::move(instance));
}

void KernelCache::drop_function(std::uint64_t id) {
  Instances::Entries dropped;
  const std::scoped_lock lock(mutex_);
  dropped = instances_.erase_if([id](const auto& entry) { return entry.value->function == id; });
}

void KernelCache::clear() {
  Instances::Entries dropped;
  const std::scoped_lock lock(mutex_);
  dropped = instances_.clear();
}

KernelCacheStats KernelCache::stats() const {
  const std::scoped_lock lock(mutex_);
  return {instances_.size(), hits_, misses_};
}

}  // namespace troupe
