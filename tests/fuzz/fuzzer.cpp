// The libFuzzer program of `tools/dev fuzz`: fuzzer --target=NAME [libFuzzer's flags] CORPUS
// Without a target it lists the names. If CORPUS is a folder, the target's seeds are added to it.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>

#include "tests/fuzz/targets.hpp"

namespace {

using troupe::test::FuzzTarget;

const FuzzTarget* chosen_target = nullptr;

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::span arguments(*argv, *argc);
  for (const FuzzTarget& target : troupe::test::fuzz_targets()) {
    const std::string flag = fmt::format("--target={}", target.name);
    if (std::ranges::count(arguments, flag) > 0) chosen_target = &target;
  }
  if (chosen_target == nullptr) {
    for (const FuzzTarget& target : troupe::test::fuzz_targets()) std::cout << target.name << '\n';
    std::exit(*argc == 1 ? 0 : 2);  // NOLINT(concurrency-mt-unsafe): there is one thread
  }
  if (const std::filesystem::path corpus = arguments.back(); is_directory(corpus)) {
    int number = 0;
    for (const std::string& seed : chosen_target->seeds()) {
      std::ofstream(corpus / fmt::format("seed_{}", number++), std::ios::binary) << seed;
    }
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const troupe::Status status =
      troupe::test::run_target(*chosen_target, {reinterpret_cast<const char*>(data), size});
  if (troupe::test::is_bug(status)) {
    std::cerr << troupe::Error(status).what() << '\n';
    std::abort();
  }
  return 0;
}
