#include "actors/eager/kernel_cache.hpp"

#include "devices/ops/random/random_stream.hpp"

namespace troupe {

CachedKernelPtr KernelCache::find(const Fingerprint& key) {
  const std::scoped_lock lock(mutex_);
  const auto* found = kernels_.find(key);
  ++(found != nullptr ? hits_ : misses_);
  return found != nullptr ? *found : nullptr;
}

std::shared_ptr<PlacedCall> KernelCache::find_placed(const Fingerprint& placement_key) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : kernels_.entries()) {
    if (entry.value->placement_key == placement_key) return entry.value->placed;
  }
  return nullptr;
}

CachedKernelPtr KernelCache::find_template(const Fingerprint& key) {
  const std::scoped_lock lock(mutex_);
  const auto* found = templates_.find(key);
  return found != nullptr ? *found : nullptr;
}

// Here and below, kernels are destroyed after the lock has been released.
void KernelCache::add(const Fingerprint& key, CachedKernelPtr kernel) {
  Kernels::Entries dropped;
  const std::scoped_lock lock(mutex_);
  dropped = kernels_.insert(key, std::move(kernel));
}

void KernelCache::add_template(const Fingerprint& key, CachedKernelPtr kernel) {
  Kernels::Entries dropped;
  const std::scoped_lock lock(mutex_);
  dropped = templates_.insert(key, std::move(kernel));
}

void KernelCache::attach_stream(GraphNode& node) {
  Fingerprinter key;
  key.add_text(node.op);
  key.add_attributes(node.attributes);
  RandomStream::attach(node);
  const std::scoped_lock lock(mutex_);
  if (const Attribute* earlier = streams_.find(key.finish())) {
    node.attributes.set(RandomStream::attribute, *earlier);
  } else {
    streams_.insert(key.finish(), *node.attributes.find(RandomStream::attribute));
  }
}

void KernelCache::drop_function(std::uint64_t id) {
  Kernels::Entries dropped;
  const std::scoped_lock lock(mutex_);
  dropped = kernels_.erase_if([id](const auto& entry) { return entry.value->function == id; });
}

void KernelCache::clear() {
  Kernels::Entries dropped;
  const std::scoped_lock lock(mutex_);
  dropped = kernels_.clear();
  dropped.splice(dropped.end(), templates_.clear());
  streams_.clear();
}

KernelCache::Stats KernelCache::stats() const {
  const std::scoped_lock lock(mutex_);
  return {kernels_.size(), hits_, misses_};
}

}  // namespace troupe
