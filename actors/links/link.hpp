#pragma once

#include <cstdint>
#include <functional>
#include <memory>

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
  };

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Never waits, even before the other end exists. Any thread may call it.
  virtual void send(Parcel parcel) = 0;
};

using LinkPtr = std::shared_ptr<Link>;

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

  /// The port at which others dial this node.
  virtual std::uint16_t port() const = 0;
  virtual LinkPtr accept(std::uint64_t token, Link::Events events) = 0;
  virtual LinkPtr dial(const Address& address, std::uint64_t token, Link::Events events) = 0;
};

}  // namespace troupe
