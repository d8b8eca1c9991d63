#include "actors/calls/rendezvous_table.hpp"

#include <algorithm>

#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Status rendezvous_dropped() {
  return {Code::aborted, "the rendezvous was dropped"};
}

}  // namespace

void RendezvousTable::open_unless_known(std::uint64_t id) {
  if (entries_.contains(id) || std::ranges::count(released_, id) > 0) return;
  if (entries_.size() >= max_held) {
    fail(Code::resource_exhausted, "the session has {} rendezvous already", max_held);
  }
  open(id);
}

const RendezvousActor& RendezvousTable::at(std::uint64_t id) const {
  const auto found = entries_.find(id);
  if (found == entries_.end()) throw Error(rendezvous_dropped());
  throw_if_failed(found->second.abort_reason);
  return found->second.actor;
}

void RendezvousTable::abort(std::uint64_t id, const Status& reason) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || !found->second.abort_reason.ok()) return;
  found->second.abort_reason = reason;
  end_actor(found->second.actor, reason);
}

void RendezvousTable::release(std::uint64_t id) {
  abort(id, rendezvous_dropped());
  entries_.erase(id);
  if (released_.size() == max_held) released_.pop_front();
  released_.push_back(id);
}

}  // namespace troupe
