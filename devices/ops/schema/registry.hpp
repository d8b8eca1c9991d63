#pragma once

#include <set>
#include <string_view>
#include <variant>
#include <vector>

#include "devices/ops/schema/operation.hpp"
#include "devices/ops/schema/rearrangement.hpp"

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
  /// If and While, which a plan walks itself.
  control,
  rearrange,
  elementwise,
  reduction,
  own_kernel,
  /// Its outputs' shapes depend on its inputs' values, so one rule computes both, on the host.
  data_dependent,
  /// Registered by the application.
  custom,
};

/// Multinomial from a key and a counter, for which TensorFlow has no op.
inline constexpr std::string_view keyed_multinomial_op = "_KeyedMultinomial";
/// What a loader makes of InitializeTableFromTextFile: it takes the file's contents. It checks its
/// attributes as that op does, so any graph may hold it.
inline constexpr std::string_view table_text_op = "_InitializeTableFromText";

using Tensors = std::vector<Tensor>;

using ShapeRule = Types (*)(const Operation&);
using ValueRule = Tensors (*)(const Operation&);
using RearrangeRule = Rearrangement (*)(const Operation&);

/// How many inputs and outputs an op has.
struct Arity {
  static constexpr int any = -1;
  /// Counts of outputs that follow from the node.
  static constexpr int per_input = -2;
  static constexpr int per_later_input = -3;
  static constexpr int as_named = -4;

  int inputs = 0;
  int outputs = 1;
};

/// An output, or a list of them, as the functions of a model refer to it.
struct OutputName {
  OutputName(const char* text, std::string_view counted_by = {}) : name(text), count(counted_by) {}

  std::string_view name;
  /// For a list, the attribute that is its length, or that is a list of the same length.
  std::string_view count;
};

/// What all devices share of one op.
struct OpDefinition {
  std::string_view name;
  Arity arity;
  Family family;
  std::variant<std::monostate, ShapeRule, ValueRule, RearrangeRule> rule;
  /// The attributes that it knows, apart from the capitalised ones that state dtypes and counts.
  std::vector<std::string_view> attributes;
  /// The names of its outputs, where it has several.
  std::vector<OutputName> outputs;
  bool has_side_effects = false;
  /// Multiply-adds, where they outweigh the memory traffic.
  double (*multiply_adds)(const Operation&) = nullptr;

  /// Throws InvalidArgument unless it takes `count` inputs.
  void require_inputs(std::size_t count) const;
  /// For any op but If and While.
  int count_outputs(const Attributes& node_attributes, std::size_t inputs) const;
  /// Where the output or list called `output` starts.
  int first_output(const Attributes& node_attributes, std::string_view output) const;
  bool knows_attribute(std::string_view attribute) const;
};

using OpDefinitions = std::vector<OpDefinition>;

/// Troupe's own ops, sorted by name.
const OpDefinitions& all_ops();
/// Null for an op that Troupe does not know.
const OpDefinition* find_op(std::string_view name);
/// Throws Unimplemented for an op that Troupe does not know.
const OpDefinition& definition_of(std::string_view name);

/// True of an unknown op, and of an If or While with such a node in its bodies.
bool has_side_effects(const GraphNode& node);
bool has_side_effects(const Graph& graph);

/// Checks the inputs and returns the outputs' types.
Types infer_types(const Operation& operation);
/// A rough cost, in multiply-adds.
double estimate_work(const Operation& operation);

/// Adds an entry such as "dtype quint8", if Troupe lacks `dtype`.
void list_if_unsupported(DType dtype, std::set<std::string>& unsupported);

/// All in `graph` that Troupe lacks, once, as "Op", "Op.attribute" or "dtype quint8".
std::vector<std::string> find_unsupported(const Graph& graph);

/// Throws Unimplemented, naming them all, if there are any.
void require_supported(const Graph& graph);

}  // namespace troupe
