#include <cstdlib>

#include "tests/support/fixture.hpp"

namespace troupe::test {

std::filesystem::path fixture(const std::string& name) {
  // For a test program that was built on another machine.
  const char* moved = secure_getenv("TROUPE_FIXTURES");
  return std::filesystem::path(moved != nullptr ? moved : TROUPE_FIXTURES) / name;
}

}  // namespace troupe::test
