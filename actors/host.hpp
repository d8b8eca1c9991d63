#pragma once

#include <memory>

#include "actors/links/tcp_transport.hpp"
#include "actors/services.hpp"

namespace caf {
class actor_system;
}  // namespace caf

namespace troupe {

/// A running node, as the rest of a process uses it. Nothing here needs CAF's headers.
class Host {
 public:
  struct Options {
    Devices devices;
    Splitter split = nullptr;
    NetworkOptions network;
    /// Both as in Services.
    Address advertised;
    Hire hire;
    /// The application's actor system, in which the node has no links. Otherwise it starts its own.
    caf::actor_system* system = nullptr;
    /// The application's thread pool. Otherwise it starts compute threads of its own.
    std::function<void(Task)> submit;
  };

  /// Throws Unavailable if it cannot listen.
  explicit Host(const Options& options);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  /// Ends every actor, and waits for the kernels that are running.
  ~Host();

  const Services& services() const { return *services_; }
  /// Null unless it lives in the application's.
  caf::actor_system* borrowed_system() const { return borrowed_system_; }
  /// The port that it listens on.
  std::uint16_t port() const { return port_; }

 private:
  friend class Lookout;
  friend class SessionHandle;
  struct Parts;

  std::unique_ptr<Parts> parts_;
  ServicesPtr services_;
  caf::actor_system* borrowed_system_;
  std::uint16_t port_ = 0;
};

}  // namespace troupe
