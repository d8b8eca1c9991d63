#include <cstdlib>
#include <fstream>
#include <sstream>

#include "devices/ops/schema/registry.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

constexpr std::string_view heading = "## The list\n";
constexpr std::size_t line_width = 100;

/// One paragraph for each initial.
std::string list_ops() {
  std::string text;
  char initial = 0;
  for (const OpDefinition& op : all_ops()) {
    if (op.name.starts_with('_')) continue;
    const std::size_t used = text.size() - text.rfind('\n');
    if (op.name[0] != initial) {
      text += initial == 0 ? "\n" : "\n\n";
    } else {
      text += used + op.name.size() + 2 > line_width ? ",\n" : ", ";
    }
    initial = op.name[0];
    text += op.name;
  }
  return text + "\n";
}

TEST_CASE("the manual lists the ops of the registry") {
  const std::filesystem::path page = fixture("../../docs/ops.md");
  std::ostringstream written;
  written << std::ifstream(page).rdbuf();
  const std::size_t start = written.str().find(heading);
  REQUIRE(start != std::string::npos);
  const std::string wanted = written.str().substr(0, start + heading.size()) + list_ops();
  if (secure_getenv("TROUPE_WRITE_OP_LIST") != nullptr) {
    std::ofstream(page) << wanted;
    return;
  }
  INFO("TROUPE_WRITE_OP_LIST=1 makes this test write the list");
  CHECK((written.str() == wanted));
}

}  // namespace
}  // namespace troupe::test
