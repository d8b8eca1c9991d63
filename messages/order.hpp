#pragma once

#include <string>

#include "messages/call.hpp"

namespace troupe {

/// What a client asks of its session on another node. Each order has a parcel on the session's
/// link, and is answered by one.
struct Order {
  enum class Kind : std::uint8_t {
    /// Loads the module in the parcel onto the device `name`.
    define,
    release,
    /// Answers with a module that holds the variables' values.
    read_variables,
    /// Calls the function `name` at once.
    call,
    /// Calls it through the executor.
    enqueue,
    /// Drains the executor.
    sync,
  };

  CallId id = 0;
  Kind kind = Kind::call;
  /// The id of the order that defined it.
  CallId module = 0;
  std::string name;
  /// Nodes share no clock, so a deadline travels as the time that is left.
  std::int64_t timeout_ns = 0;
};

}  // namespace troupe
