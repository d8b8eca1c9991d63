#pragma once

#include "runtime/remote/remote_job.hpp"

namespace troupe {

/// Starts a request that takes more than one order. First its inputs move to the tasks that read
/// them, and then all its parts run. The first failure stops the rest. With side effects, no part
/// commits before all have computed.
///
/// Its inputs must be ready. It fills the outputs, but does not publish them.
void start_joint_call(std::shared_ptr<Venture> venture, ReplyPtr reply);

}  // namespace troupe
