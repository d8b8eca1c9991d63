#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "tests/support/node_process.hpp"

int main(int argc, char** argv) {
  using troupe::test::NodeProcess;
  const std::span arguments(argv, argc);
  if (argc > 1 && arguments[1] == NodeProcess::flag)
    return NodeProcess::serve(arguments.subspan(2));
  return doctest::Context(argc, argv).run();
}
