#pragma once

#include "tests/support/graph_runner.hpp"

namespace troupe::test {

/// What TensorFlow gave for one op on some inputs.
struct OpCase {
  /// Its line in the fixture.
  int line = 0;
  std::string op;
  std::vector<Tensor> inputs;
  Attributes attributes;
  std::vector<Tensor> outputs;
  /// The name of a status code, if TensorFlow refused the inputs.
  std::string error;
};

const std::vector<OpCase>& op_cases();

/// Which inputs a plan knows in advance. Each choice takes another path through the planner.
enum class Constants { none, all_but_the_first_float, all };

void check_op_case(GraphRunner& runner, const OpCase& op_case, Constants constants);

}  // namespace troupe::test
