#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/export.hpp"

namespace troupe {

/// How long a call may take. It then fails with DeadlineExceeded, after one more kernel at most.
using Timeout = std::chrono::duration<double>;
inline constexpr Timeout default_timeout = std::chrono::minutes(5);

class ContextCore;

struct ContextOptions {
  /// The cores that all calls together may keep busy. 0 is all that the process may run on.
  int threads = 0;
};

/// This process's devices, and those of the nodes that it is connected to. Any thread may use it.
/// Destroying it cancels every call of its models, present or future.
class TROUPE_API Context {
 public:
  explicit Context(const ContextOptions& options = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  int threads() const;
  /// This process's devices, such as "/device:CPU:0".
  std::vector<std::string> devices() const;
  /// Whether `op` runs on this process's `device` itself, instead of falling back to the CPU.
  bool has_kernel(std::string_view device, std::string_view op) const;

  /// Opens a session on the node at "HOST:PORT". Returns its task, "/job:worker/task:N", counted
  /// from 0. Append "/device:GPU:0" to name one of its devices.
  std::string connect(std::string_view address, Timeout timeout = std::chrono::seconds(10));

  /// Waits for all enqueued calls, and throws the first failure among them since the last sync.
  void sync(Timeout timeout = default_timeout);

 private:
  friend class Group;
  friend class Model;

  std::shared_ptr<ContextCore> core_;
};

}  // namespace troupe
