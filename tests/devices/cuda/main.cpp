#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

#include "devices/cuda/cuda_device.hpp"
#include "tests/support/node_process.hpp"

int main(int argc, char** argv) {
  using troupe::test::NodeProcess;
  const std::span arguments(argv, argc);
  if (argc > 1 && arguments[1] == NodeProcess::flag)
    return NodeProcess::serve(arguments.subspan(2));
  constexpr int skipped = 77;
  if (!troupe::find_cuda_devices().empty()) return doctest::Context(argc, argv).run();
  std::puts("skipped: this machine has no NVIDIA GPU");
  return skipped;
}
