#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "actors/services.hpp"
#include "messages/order.hpp"

// The actors as the rest of a process uses them. Nothing here needs CAF's headers.
namespace troupe {

/// A client's session on another node. It must not outlive its host.
class Peer {
 public:
  Peer() = default;
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  virtual ~Peer() = default;

  virtual void send(Order order, Parcel parcel, Deadline deadline, ReplyPtr reply) = 0;
  virtual void cancel(CallId id, Status reason) = 0;
};

/// A running actor system, with its node and one session for the process itself.
class Host {
 public:
  struct Options {
    Devices devices;
    Splitter split = nullptr;
    /// Where the node takes clients, if it does. The host must be numeric.
    std::optional<Address> listen;
  };

  /// Throws Unavailable if it cannot listen.
  explicit Host(const Options& options);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  const Services& services() const;
  /// The port that it listens on.
  std::uint16_t port() const;

  void start(Call call);
  void enqueue(Call call);
  /// For a call that was enqueued.
  void cancel(CallId id, Status reason);

  /// Opens a session on another node, which errors will call `name`.
  std::unique_ptr<Peer> connect(const Address& address, const std::string& name, Deadline deadline);
  /// Starts a coordinator, and waits until all `peers` are members. Dropping the result ends it.
  std::shared_ptr<void> form_group(int key, std::span<Peer* const> peers, Deadline deadline);

  /// Ends every actor, and with them every call, present or future.
  void close(const Status& reason);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace troupe
