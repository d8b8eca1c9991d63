// Commits the fault that its argument names. `tools/dev asan` expects a report of each, which
// proves that the sanitizers are on and that their reports are found.

#include <limits>
#include <memory>
#include <string_view>

int main(int argc, char** argv) {
  const std::string_view fault = argc == 2 ? argv[1] : "";
  if (fault == "heap-buffer-overflow") return std::make_unique<int>().get()[argc - 1];
  if (fault == "signed-integer-overflow") return std::numeric_limits<int>::max() + argc;
  return 2;
}
