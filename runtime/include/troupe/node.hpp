#pragma once

#include <memory>
#include <string>

#include "troupe/observer.hpp"

namespace caf {
class actor_system;
}  // namespace caf

namespace troupe {

struct NodeEvent {
  /// Such as "session_closed". docs/cluster.md lists them.
  std::string name;
  /// A peer's address, or a session's name.
  std::string subject;
  std::string reason;
};

struct NodeOptions {
  /// Port 0 picks a free one. Any address but loopback needs TLS credentials, or `insecure`.
  std::string listen = "127.0.0.1:0";
  /// Where other nodes reach this one, if that is not the address that their client uses. Port 0
  /// stands for the one that it listens on.
  std::string advertise{};
  /// Lets whoever can reach the address compute on this machine. Without it or TLS, only this
  /// process's user can.
  bool insecure = false;
  /// The bytes of host memory that one client's tensors, models and kernels may take. 0 is half of
  /// the machine's.
  std::size_t session_memory = 0;
  /// The bytes of weights that it remembers, so that clients need not send them again.
  std::size_t weight_cache = std::size_t{1} << 30;
  EnvironmentOptions environment{};
  /// Called on any thread, and must not wait.
  std::function<void(const NodeEvent&)> log{};
  /// Whether it will get a TrainingWorker. Until then it turns that worker's job away, which would
  /// otherwise take it for a node without files.
  bool awaits_worker = false;
};

/// Offers this process's devices to contexts in other processes, for as long as it exists.
class TROUPE_API Node {
 public:
  explicit Node(const NodeOptions& options = {});
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// "HOST:PORT", for Context::connect.
  std::string address() const;
  /// For contexts in this process that are to share the node's devices and threads. They may
  /// outlive the node, whose port then refuses clients until the last of them is gone.
  Environment environment() const;

  /// As Observer::report. Throws Unavailable if its root actor has been killed.
  NodeReport report(Timeout timeout = report_timeout) const;

  /// Refuses further sessions and calls, and waits until it has responded to the calls that it has
  /// taken, and until training jobs have its state elsewhere. Returns false if the timeout comes
  /// first. Destroying the node ends whatever is left.
  bool drain(Timeout timeout);

 private:
  friend struct Access;
  struct Impl;
  Node(const NodeOptions& options, caf::actor_system* system);

  std::unique_ptr<Impl> impl_;
};

}  // namespace troupe
