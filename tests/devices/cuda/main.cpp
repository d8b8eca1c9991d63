#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

#include "devices/cuda/cuda_device.hpp"

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  if (!troupe::find_cuda_devices().empty()) return doctest::Context(argc, argv).run();
  std::puts("skipped: this machine has no NVIDIA GPU");
  return skipped;
}
