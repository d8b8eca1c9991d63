#pragma once

#include <string>

#include "messages/core/address.hpp"

namespace troupe {

/// What the members of a group know of each other: a name for errors, and an address for links.
struct MemberInfo {
  std::string name;
  Address links;
};

}  // namespace troupe
