#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "actors/session_handle.hpp"
#include "actors/shared_rendezvous.hpp"

namespace troupe {

using RendezvousPtr = std::shared_ptr<const SharedRendezvous>;

/// One session's rendezvous by channel, and the links on which values leave for other tasks. Any
/// thread may use it.
class Switchboard : public std::enable_shared_from_this<Switchboard> {
 public:
  static constexpr std::size_t max_held = 4096;

  Switchboard(std::shared_ptr<SessionHandle> session, std::string task)
      : session_(std::move(session)), task_(std::move(task)) {}

  /// For a client: one on a new channel.
  RendezvousPtr open();
  bool has_opened(std::uint64_t channel) const;

  /// For a node: finds or makes the one on its client's `channel`, which stays until it is
  /// released.
  RendezvousPtr hold(std::uint64_t channel);
  /// Fails whoever waits there, and drops the values that are still to come.
  void release(std::uint64_t channel);

  /// Until there is a route, all keys count as this task's.
  void add_route(const std::string& task, const LinkPtr& link);
  /// Takes a delivery from a link. Throws if it is malformed.
  void take(Packet packet);

 private:
  RendezvousPtr make(std::uint64_t channel);
  /// Null if what comes for `channel` is to be dropped.
  RendezvousPtr find(std::uint64_t channel);
  bool route(std::uint64_t channel, const std::string& key, const std::optional<Tensor>& value);

  std::shared_ptr<SessionHandle> session_;
  std::string task_;
  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::weak_ptr<const SharedRendezvous>> opened_;
  std::unordered_map<std::uint64_t, RendezvousPtr> held_;
  /// The last `max_held` channels that were released.
  std::deque<std::uint64_t> released_;
  std::map<std::string, std::weak_ptr<Link>> routes_;
};

}  // namespace troupe
