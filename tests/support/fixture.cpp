#include "tests/support/check.hpp"

namespace troupe::test {

std::filesystem::path fixture(const std::string& name) {
  return std::filesystem::path(TROUPE_FIXTURES) / name;
}

}  // namespace troupe::test
