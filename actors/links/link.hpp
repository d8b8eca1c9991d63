#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "messages/core/address.hpp"
#include "messages/core/memory_budget.hpp"
#include "messages/core/packet.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// One end of a connection that carries packets both ways, in order. Dropping it closes it.
class Link {
 public:
  /// Called on any thread, one at a time. Neither may wait.
  struct Events {
    std::function<void(Packet)> arrived;
    /// The last event. It is not raised by closing this end.
    std::function<void(Status)> lost;
    /// What the tensors that arrive count against, if anything.
    MemoryBudget::Ptr budget;
    /// Makes the sender pause while the keepalives of 16 MiB of received packets are still held.
    bool is_paced = false;
  };

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Never waits, even before the other end exists. Any thread may call it.
  virtual void send(Packet packet) = 0;
  /// Like `send` for each, but in as few writes as it can. It moves from them.
  virtual void send_all(std::span<Packet> packets) {
    for (Packet& packet : packets) send(std::move(packet));
  }

  /// For a thread that spins while it waits for a packet, and so saves two wake-ups: does the
  /// link's reading and writing, and raises its events on this thread. False if nothing has moved.
  /// Not for a handler.
  virtual bool poll() { return false; }
  /// Must follow the last poll, to hand the work back to the link's own thread. If no packet is
  /// expected before the next poll, that is put off for up to a heartbeat, which is cheaper.
  virtual void stop_polling(bool /*expects_packets*/) {}

  /// False until the two ends have connected.
  virtual bool is_shared_memory() const { return false; }
};

using LinkPtr = std::shared_ptr<Link>;

/// The bytes of packets, without frame headers.
struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

/// Makes a node's links. Two ends find each other by a token that actors have agreed on, and either
/// may come first. A link whose other end never comes is lost.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// What becomes of a connection for CAF's messages. Called on any thread, and must not wait.
  struct ActorEvents {
    /// Called with the socket that CAF is to own.
    std::function<void(int)> opened;
    /// The connection could not be opened, or the peer fell silent. CAF itself sees an orderly end.
    std::function<void(Status)> lost;
  };

  /// Starts to admit peers. `take_socket` gets each client's connection for CAF.
  virtual void serve(std::function<void(int)> take_socket) = 0;
  virtual void connect_actors(const Address& address, ActorEvents events) = 0;

  /// A further port, which closes when the last copy of `holder` is dropped. The connections that
  /// it has admitted live on.
  struct Port {
    Address address;
    std::shared_ptr<void> holder;
  };

  /// Like `serve`. Throws Unavailable if it cannot listen, and PermissionDenied if the address
  /// needs TLS and the node has none.
  virtual Port open_port(const Address& address, bool is_insecure,
                         std::function<void(int)> take_socket) = 0;

  /// The port at which others connect to this node.
  virtual std::uint16_t port() const = 0;
  /// The total of all its links so far.
  virtual Traffic traffic() const { return {}; }
  virtual LinkPtr accept(std::uint64_t token, Link::Events events) = 0;
  /// An address without a host stands for this node.
  virtual LinkPtr connect(const Address& address, std::uint64_t token, Link::Events events) = 0;
};

}  // namespace troupe
