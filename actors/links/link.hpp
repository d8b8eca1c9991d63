#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "messages/address.hpp"
#include "messages/memory_budget.hpp"
#include "messages/parcel.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// One end of a connection that carries parcels both ways, in order. Dropping it closes it.
class Link {
 public:
  /// Called on any thread, one at a time. Neither may wait.
  struct Events {
    std::function<void(Parcel)> arrived;
    /// The last event. It is not raised by closing this end.
    std::function<void(Status)> lost;
    /// What the tensors that arrive count against, if anything.
    MemoryBudget::Ptr budget;
    /// Makes the sender pause while the receipts of 16 MiB of parcels have yet to be dropped.
    bool is_paced = false;
  };

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Never waits, even before the other end exists. Any thread may call it.
  virtual void send(Parcel parcel) = 0;
  /// Like `send` for each, but in as few writes as it can. It moves from them.
  virtual void send_all(std::span<Parcel> parcels) {
    for (Parcel& parcel : parcels) send(std::move(parcel));
  }

  /// For a thread that spins while it waits for a parcel, and so saves two wake-ups: does the
  /// link's reading and writing, and raises its events on this thread. False if nothing has moved.
  /// Not for a handler.
  virtual bool poll() { return false; }
  /// Must follow the last poll, to hand the work back to the link's own thread. If no parcel is
  /// expected before the next poll, that is put off for up to a heartbeat, which is cheaper.
  virtual void rest(bool /*expects_parcels*/) {}

  /// False until the ends have met.
  virtual bool is_shared_memory() const { return false; }
};

using LinkPtr = std::shared_ptr<Link>;

/// The bytes of parcels.
struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

/// Makes a node's links. Two ends find each other by a token that actors have agreed on, and either
/// may come first. A link whose other end never comes is lost.
class Links {
 public:
  Links() = default;
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  virtual ~Links() = default;

  /// What becomes of a connection for CAF's messages. Called on any thread, and must not wait.
  struct ActorEvents {
    /// With the socket that CAF is to own.
    std::function<void(int)> opened;
    /// It could not be opened, or the peer fell silent. CAF itself sees an orderly end.
    std::function<void(Status)> lost;
  };

  /// Starts to admit peers. `take_socket` gets each client's connection for CAF.
  virtual void serve(std::function<void(int)> take_socket) = 0;
  virtual void dial_actors(const Address& address, ActorEvents events) = 0;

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

  /// The port at which others dial this node.
  virtual std::uint16_t port() const = 0;
  /// On all its links so far.
  virtual Traffic traffic() const { return {}; }
  virtual LinkPtr accept(std::uint64_t token, Link::Events events) = 0;
  /// An address without a host stands for this node.
  virtual LinkPtr dial(const Address& address, std::uint64_t token, Link::Events events) = 0;
};

}  // namespace troupe
