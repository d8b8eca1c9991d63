#include "messages/support/random_token.hpp"

#include <random>

#include "messages/support/simulator.hpp"

namespace troupe {

std::uint64_t random_token() {
  if (Simulator* simulator = Simulator::current()) return simulator->next_token();
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

}  // namespace troupe
