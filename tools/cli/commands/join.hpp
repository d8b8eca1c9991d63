#pragma once

#include <functional>

#include "support/flags.hpp"

namespace troupe::cli {

/// `node --join`. The node offers itself again and again, and so finds a job that starts later,
/// that has left it out, or that was resumed. Without the flag this does nothing.
class JoinClient {
 public:
  /// `address` is the one that the node listens on.
  JoinClient(const NodeFlags& flags, const std::string& address,
             std::function<void(const NodeEvent&)> log);

  /// Logs the outcome if it differs from the last. Throws if the first shows that the address is
  /// malformed.
  void repeat();

 private:
  const NodeFlags* flags_;
  std::string address_;
  std::function<void(const NodeEvent&)> log_;
  std::optional<std::string> last_failure_;
};

}  // namespace troupe::cli
