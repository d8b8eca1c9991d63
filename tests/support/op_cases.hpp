#pragma once

#include <filesystem>

#include "tests/support/graph_runner.hpp"

namespace troupe::test {

/// What TensorFlow gave for one op on some inputs.
struct OpCase {
  /// Its file and line.
  std::string place;
  std::string op;
  std::vector<Tensor> inputs;
  Attributes attributes;
  std::vector<Tensor> outputs;
  /// The name of a status code, if TensorFlow refused the inputs.
  std::string error;
  /// For float32 results.
  double tolerance = 0;
};

/// The cases of all tables, or of the ones whose names are in TROUPE_OP_TABLES.
const std::vector<OpCase>& op_cases();

/// Small graphs with branches, loops and lists. `op` is a case's name, and its attributes say where
/// its graph is, what is fed and fetched, and which ops it is the first to cover.
const std::vector<OpCase>& control_flow_cases();

/// Appends the cases of one file.
void read_table(const std::filesystem::path& table, std::vector<OpCase>& cases);

/// Which inputs a plan knows in advance. Each choice takes another path through the planner.
enum class Constants { none, all_but_the_first_float, all };

void check_outputs(const OpCase& op_case, const std::vector<Tensor>& outputs);
void check_op_case(GraphRunner& runner, const OpCase& op_case, Constants constants);

}  // namespace troupe::test
