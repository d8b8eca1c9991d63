#pragma once

// All of CAF that Troupe's protocols use, with what differs in CAF 1.x kept in one place.

// CAF 0.17 uses these headers without including them.
#include <cstdint>
#include <limits>

#include <caf/actor.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/typed_actor.hpp>

#include "messages/core/address.hpp"
#include "troupe/status.hpp"

/// Declares a message that never leaves its process, and so may hold pointers.
#define TROUPE_LOCAL_MESSAGE(type) CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::type)

/// Lists the fields of a type that crosses processes. None may be a float: CAF alters them.
#define TROUPE_FIELDS(type, ...)                                   \
  template <class Inspector>                                       \
  typename Inspector::result_type inspect(Inspector& f, type& x) { \
    return f(__VA_ARGS__);                                         \
  }

namespace troupe {

/// The handle of an actor that takes `Messages`. A response is a message of its own, so that no
/// handler waits for one.
template <class... Messages>
using Accepts = caf::typed_actor<caf::reacts_to<Messages>...>;

/// The handle of an actor that takes `Messages` as well as the messages of `Handle`.
template <class Handle, class... Messages>
using AlsoAccepts = typename Handle::template extend<caf::reacts_to<Messages>...>;

TROUPE_FIELDS(Status, x.code, x.message)
TROUPE_FIELDS(Address, x.host, x.port)

}  // namespace troupe
