#include "actors/caf/system_config.hpp"
//
#include <caf/actor_system.hpp>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a node's id does not follow from its machine") {
  const auto machine_part = [] {
    SystemConfig config;
    // The first 19 bytes, which CAF takes from the MAC addresses.
    return to_string(caf::actor_system(config).node()).substr(0, 38);
  };
  CHECK(machine_part() != machine_part());
}

}  // namespace
}  // namespace troupe::test
