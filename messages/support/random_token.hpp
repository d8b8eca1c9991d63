#pragma once

#include <cstdint>

namespace troupe {

/// A number that a stranger cannot guess, and that another process will not repeat.
std::uint64_t random_token();

}  // namespace troupe
