#include "messages/support/random_token.hpp"

#include <random>

namespace troupe {

std::uint64_t random_token() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

}  // namespace troupe
