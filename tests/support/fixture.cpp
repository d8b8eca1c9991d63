#include "tests/support/fixture.hpp"

#include <cstdlib>
#include <stdexcept>

namespace troupe::test {

std::filesystem::path fixture(const std::string& name) {
  // For a test program that was built on another machine.
  const char* moved = secure_getenv("TROUPE_FIXTURES");
  return std::filesystem::path(moved != nullptr ? moved : TROUPE_FIXTURES) / name;
}

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "troupe test XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  folder_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace troupe::test
