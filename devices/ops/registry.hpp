#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "devices/ops/operation.hpp"
#include "devices/ops/rearrangement.hpp"

namespace troupe {

/// How an op is carried out. A device has one kernel for each of the families from `rearrange` to
/// `reduction`, and one for each op of `own_kernel`.
enum class Family {
  /// Parameters, constants, identities and variable ops: gone before a plan is made.
  structure,
  /// Computed from its inputs' shapes and from constants.
  metadata,
  /// Its first input under another shape.
  view,
  /// Makes a plan stop and wait for its step: transfers and collectives.
  exchange,
  rearrange,
  elementwise,
  reduction,
  own_kernel,
};

using ShapeRule = Types (*)(const Operation&);
using MetadataRule = std::vector<Tensor> (*)(const Operation&);
using RearrangeRule = Rearrangement (*)(const Operation&);

/// What all devices share of one op.
struct OpDefinition {
  std::string_view name;
  Family family;
  std::variant<std::monostate, ShapeRule, MetadataRule, RearrangeRule> rule;
  /// The attributes that it knows, apart from the capitalised ones that state dtypes and counts.
  std::vector<std::string_view> attributes;
  /// The names of its outputs, where it has several.
  std::vector<std::string_view> outputs;
  bool has_side_effects = false;
  /// Multiply-adds, where they outweigh the memory traffic.
  double (*multiply_adds)(const Operation&) = nullptr;
};

using OpDefinitions = std::vector<OpDefinition>;

/// Every op, sorted by name.
const OpDefinitions& all_ops();
/// Null for an op that Troupe does not know.
const OpDefinition* find_op(std::string_view name);
/// Throws Unimplemented for an op that Troupe does not know.
const OpDefinition& definition_of(std::string_view name);

/// Checks the inputs and returns the outputs' types.
Types infer_types(const Operation& operation);
/// A rough cost, in multiply-adds.
double estimate_work(const Operation& operation);

/// Each op or attribute in `graph` that Troupe does not know, once, as "Op" or "Op.attribute".
std::vector<std::string> find_unsupported(const Graph& graph);

/// Throws Unimplemented, naming them all, if there are any.
void require_supported(const Graph& graph);

// One function for each file in this folder.
OpDefinitions arrangement_ops();
OpDefinitions collective_ops();
OpDefinitions convolution_ops();
OpDefinitions elementwise_ops();
OpDefinitions indexing_ops();
OpDefinitions linear_ops();
OpDefinitions metadata_ops();
OpDefinitions pooling_ops();
OpDefinitions random_ops();
OpDefinitions reduction_ops();
OpDefinitions slicing_ops();
OpDefinitions softmax_ops();
OpDefinitions structure_ops();

}  // namespace troupe
