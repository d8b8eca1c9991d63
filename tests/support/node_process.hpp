#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "troupe/troupe.hpp"

namespace troupe::test {

/// A node in a process of its own, with two CPU devices and the tests' ops. It is this program
/// again, and ends when its parent does.
class NodeProcess {
 public:
  static constexpr std::string_view flag = "--serve-node";

  /// Of `options`, only the addresses and the limits count.
  explicit NodeProcess(const NodeOptions& options = {});
  NodeProcess(const NodeProcess&) = delete;
  NodeProcess& operator=(const NodeProcess&) = delete;
  ~NodeProcess();

  /// The child's `main`, given the arguments after `flag`.
  static int serve(std::span<char*> arguments);

  const std::string& address() const { return address_; }
  /// `kill` and `freeze` wait until their signal has taken effect.
  void kill();
  void freeze() const;
  /// Waits for a line of its log that has `part`, and skips the lines before that.
  std::string await_log(std::string_view part);

 private:
  pid_t pid_ = 0;
  int socket_ = -1;
  std::string address_;
};

}  // namespace troupe::test
