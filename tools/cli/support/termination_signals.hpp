#pragma once

#include <csignal>

namespace troupe::cli {

/// Blocks the signals that would end the process, and returns them for `sigwait`. That leaves out
/// those that are ignored, as under nohup, but never SIGINT and SIGTERM. A write that would raise
/// SIGPIPE or SIGXFSZ then just fails. Call it before any thread starts, so that all inherit this.
sigset_t block_termination_signals();

}  // namespace troupe::cli
