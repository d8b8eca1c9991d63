#pragma once

#include <cstdint>

namespace troupe {

/// A number that an attacker cannot guess, and that another process will not repeat.
std::uint64_t random_token();

}  // namespace troupe
