#pragma once

#include "messages/protocols/caf.hpp"
//
#include <caf/abstract_actor.hpp>
#include <caf/mailbox_element.hpp>

// How messages reach an actor from code that may run outside any actor.
namespace troupe {

/// Only actors whose names start with this run inline: Troupe's own, whose handlers are all short.
inline constexpr std::string_view actor_name_prefix = "troupe.";

void enqueue_inline(caf::abstract_actor& receiver, caf::mailbox_element_ptr message);

template <class... Signatures, class Message>
caf::mailbox_element_ptr message_for(const caf::typed_actor<Signatures...>& /*receiver*/,
                                     Message&& message) {
  static_assert((std::is_same_v<Signatures, caf::reacts_to<Message>> || ...),
                "the receiver does not take this message");
  return caf::make_mailbox_element(nullptr, caf::make_message_id(), {},
                                   std::forward<Message>(message));
}

/// Sends a message and, if the receiver is idle, runs its handler on this thread, along with those
/// of the actors that it wakes in turn. Waking a scheduler thread would cost tens of microseconds.
/// The mailbox still serialises each actor. The caller must hold no lock that a handler may take.
template <class Receiver, class Message>
void send_inline(const Receiver& receiver, Message message) {
  enqueue_inline(*caf::actor_cast<caf::abstract_actor*>(receiver),
                 message_for(receiver, std::move(message)));
}

/// Sends a message and leaves its handler to the scheduler, so it is safe under a lock.
template <class Receiver, class Message>
void send_async(const Receiver& receiver, Message message) {
  caf::actor_cast<caf::abstract_actor*>(receiver)->enqueue(
      message_for(receiver, std::move(message)), nullptr);
}

}  // namespace troupe
