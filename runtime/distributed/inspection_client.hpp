#pragma once

#include <map>
#include <mutex>

#include "runtime/core/local_node.hpp"

namespace troupe {

/// Inspects this process's node, and others. It needs no session, link or compute thread on them,
/// and so gets a response however busy they are. Any thread may use it. It must not outlive its
/// node.
class InspectionClient {
 public:
  explicit InspectionClient(const LocalNode& node) : node_(&node) {}

  /// Inspects the node at `address`, or else this one. `actor` and `message` are as in Inspect.
  NodeReport inspect(const std::optional<Address>& address, std::uint64_t actor,
                     const ActorMessage& message, TimePoint deadline) const;

 private:
  RemoteNode node_at(const Address& address, TimePoint deadline) const;

  const LocalNode* node_;
  mutable std::mutex mutex_;
  /// Connections are kept, so that a node's log does not get one for each inspection.
  mutable std::map<std::string, RemoteNode> nodes_;
};

}  // namespace troupe
