#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace troupe::cli {

/// A `troupe` child process. It ends with this object, and with this process however that
/// ends.
class WorkerProcess {
 public:
  /// A worker's exit status if it lacks threads, descriptors or memory. The dynamic loader uses the
  /// same status.
  static constexpr int exit_resource_exhausted = 127;

  /// For the main thread only: the kernel ties the child to the thread that started it.
  /// `settings` are NAME=VALUE, and replace what the child would inherit under those names.
  explicit WorkerProcess(std::vector<std::string> flags,
                         const std::vector<std::string>& command = {"node"},
                         std::vector<std::string> settings = {});
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  pid_t pid() const { return pid_; }
  bool has_ended() const;
  /// Waits until it listens, and returns where.
  std::string await_address() const;

 private:
  pid_t pid_ = 0;
  int output_ = -1;
};

}  // namespace troupe::cli
