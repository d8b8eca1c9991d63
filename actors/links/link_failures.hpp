#pragma once

#include <system_error>

#include "troupe/status.hpp"

// What the loss of a connection says about the process at its other end.
namespace troupe {

/// The peer may be frozen or cut off, and come back.
inline bool is_silence(const Status& loss) {
  return loss.message.find("it has been silent") != std::string::npos ||
         loss.message.starts_with("no connection within");
}

/// The peer's host has answered that nothing listens there, so that process has ended.
inline bool is_refused_connection(const Status& failure) {
  return failure.message.ends_with(std::make_error_code(std::errc::connection_refused).message());
}

/// Whether it is a failure of the network or of a process, and not of the work itself.
inline bool is_transient(const Status& failure) {
  return failure.code == Code::unavailable || failure.code == Code::deadline_exceeded ||
         failure.code == Code::aborted || failure.code == Code::cancelled;
}

}  // namespace troupe
