#include "runtime/remote/kept.hpp"

#include <algorithm>

#include "actors/peer.hpp"
#include "messages/device_name.hpp"

namespace troupe {

Kept::Kept(PeerPtr its_peer) : peer(std::move(its_peer)), id(peer->next_id()) {}

Kept::~Kept() {
  peer->release(id, index);
}

std::string RemoteValue::device_name() const {
  const OfferedDevice& offered = peer->devices()[device];
  return full_name_on(peer->task(), {.type = offered.type, .index = offered.index});
}

KeptPtr Twins::on(const PeerPtr& peer, FunctionRef<KeptPtr()> make) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(twins_, [](const KeptPtr& twin) {
    return twin->is_void || twin->peer->lost()->has_tripped();
  });
  const auto found = std::ranges::find(twins_, peer, &Kept::peer);
  return found != twins_.end() ? *found : twins_.emplace_back(make());
}

KeptPtr Twins::find(const PeerPtr& peer) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(twins_, peer, &Kept::peer);
  return found != twins_.end() ? *found : nullptr;
}

void Twins::clear() {
  const std::scoped_lock lock(mutex_);
  twins_.clear();
}

}  // namespace troupe
