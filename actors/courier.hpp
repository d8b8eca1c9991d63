#pragma once

#include <string_view>
#include <utility>

#include "messages/protocols/caf.hpp"
//
#include <caf/mailbox_element.hpp>

namespace troupe {

/// A lent thread runs only actors whose names start so: Troupe's own, whose handlers are all short.
inline constexpr std::string_view actor_name_prefix = "troupe.";

/// Sends messages from outside actors. Waking a scheduler thread costs tens of microseconds, so the
/// sender lends its own thread to a receiver that is idle, and to those that it wakes in turn. The
/// mailbox still serialises each actor: a busy one just gets a queued message.
class Courier {
 public:
  /// A simulation turns lending off, so that its scheduler decides every interleaving.
  explicit Courier(bool lends_threads = true) : lends_threads_(lends_threads) {}

  /// The caller must hold no lock that a handler may take.
  template <class... Signatures, class Message>
  void send(const caf::typed_actor<Signatures...>& receiver, Message message) const {
    static_assert((std::is_same_v<Signatures, caf::reacts_to<Message>> || ...),
                  "the receiver does not take this message");
    deliver(*caf::actor_cast<caf::abstract_actor*>(receiver),
            caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, std::move(message)));
  }

 private:
  void deliver(caf::abstract_actor& receiver, caf::mailbox_element_ptr message) const;

  bool lends_threads_;
};

}  // namespace troupe
