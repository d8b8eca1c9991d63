#pragma once

#include <deque>
#include <map>

#include "actors/support/spawn.hpp"

namespace troupe {

/// A session's shared rendezvous by id. One that was aborted stays until it is released, so that
/// later transfers learn the reason.
class RendezvousTable {
 public:
  /// Bounds the rendezvous that a client can make a node hold, and the ids remembered as released.
  static constexpr std::size_t max_held = 4096;

  /// `spawn` starts a rendezvous as the session's child.
  explicit RendezvousTable(std::function<RendezvousActor()> spawn) : spawn_(std::move(spawn)) {}

  void open(std::uint64_t id) { entries_.try_emplace(id, spawn_()); }
  /// For a node, where a rendezvous exists from its first mention: a value may come before the
  /// request that receives it. Throws ResourceExhausted if there are too many.
  void open_unless_known(std::uint64_t id);
  /// Throws the reason if the rendezvous has been aborted or released.
  const RendezvousActor& at(std::uint64_t id) const;

  void abort(std::uint64_t id, const Status& reason);
  void release(std::uint64_t id);

 private:
  struct Entry {
    RendezvousActor actor;
    Status abort_reason;
  };

  std::function<RendezvousActor()> spawn_;
  std::map<std::uint64_t, Entry> entries_;
  /// A value may still be on its way to a released rendezvous, after its call has failed.
  std::deque<std::uint64_t> released_;
};

}  // namespace troupe
