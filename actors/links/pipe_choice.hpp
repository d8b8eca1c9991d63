#pragma once

#include <functional>

#include "actors/links/pipe.hpp"
#include "actors/links/stream.hpp"

// How a link's two ends choose their pipe, once they have a connection. The dialling end names a
// local socket that it listens on. If the other end can reach that, and both belong to one user,
// it passes memory through it and says so. Otherwise they stay with the connection. Only the I/O
// thread does this.
namespace troupe {

/// The pipe is null after a failure.
using PipeChosen = std::function<void(const Status&, PipePtr)>;

void propose_pipe(const StreamPtr& stream, bool shares_memory, PipeChosen done);
void settle_pipe(const StreamPtr& stream, bool shares_memory, PipeChosen done);

}  // namespace troupe
