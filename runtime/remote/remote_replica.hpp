#pragma once

#include "runtime/remote/kept.hpp"
#include "runtime/replica.hpp"

namespace troupe {

/// Loads `module` on a device of `peer`, sending only the pieces that the node lacks.
std::shared_ptr<Replica> load_on_node(std::shared_ptr<ContextCore> core, const PeerPtr& peer,
                                      const Module& module, const DeviceName& device,
                                      Deadline deadline);

/// Ends `reply` once the calls that were enqueued on `peer` have ended, with their first failure.
void sync_with(const PeerPtr& peer, const Call& terms, ReplyPtr reply);

}  // namespace troupe
