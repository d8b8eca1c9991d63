#pragma once

#include <string>

#include "messages/address.hpp"

namespace troupe {

/// A place in a group: what to call its holder in errors, and where the others reach its links.
struct Seat {
  std::string name;
  Address links;
};

}  // namespace troupe
