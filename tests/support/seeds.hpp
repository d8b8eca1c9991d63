#pragma once

#include <cstdlib>
#include <ranges>
#include <string>

namespace troupe::test {

/// A simulation's seeds: TROUPE_SEEDS of them, or else `quick_count`, from TROUPE_FIRST_SEED on.
inline auto wanted_seeds(unsigned quick_count) {
  const auto setting = [](const char* variable, unsigned otherwise) -> unsigned {
    const char* const given = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    return given != nullptr ? std::stoul(given) : otherwise;
  };
  const unsigned first = setting("TROUPE_FIRST_SEED", 0);
  return std::views::iota(first, first + setting("TROUPE_SEEDS", quick_count));
}

}  // namespace troupe::test
