#include "devices/ops/schema/registry.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <unordered_map>

#include "devices/ops/schema/custom.hpp"
#include "devices/ops/schema/families.hpp"
#include "messages/dtypes.hpp"
#include "messages/fail.hpp"
#include "messages/overloaded.hpp"

namespace troupe {
namespace {

// Moving one element takes about as long as this many multiply-adds.
constexpr double work_per_element = 4;
// Nothing is known of it, so it counts as 200 microseconds.
constexpr double work_of_a_custom_op = 1e7;
constexpr std::int64_t max_outputs = 1 << 20;

std::int64_t length_of(const OutputName& output, const Attributes& attributes) {
  if (output.count.empty()) return 1;
  const auto found = attributes.entries().find(output.count);
  if (found == attributes.entries().end()) return 0;
  const std::int64_t length = std::visit(
      Overloaded{[]<class T>(const std::vector<T>& list) { return std::ssize(list); },
                 [&](const auto&) { return attributes.get<std::int64_t>(output.count); }},
      found->second);
  require(length >= 0 && length <= max_outputs, "'{}' cannot be {}", output.count, length);
  return length;
}

OpDefinitions collect_ops() {
  OpDefinitions ops;
  for (const auto family : families) {
    std::ranges::move(family(), std::back_inserter(ops));
  }
  std::ranges::sort(ops, {}, &OpDefinition::name);
  return ops;
}

std::span<const DType> dtypes_in(const Attribute& attribute) {
  if (const auto* one = std::get_if<DType>(&attribute)) return {one, 1};
  if (const auto* list = std::get_if<std::vector<DType>>(&attribute)) return *list;
  return {};
}

}  // namespace

void OpDefinition::require_inputs(std::size_t count) const {
  require(arity.inputs == Arity::any || std::cmp_equal(count, arity.inputs),
          "{} takes {} inputs, not {}", name, arity.inputs, count);
}

int OpDefinition::count_outputs(const Attributes& node_attributes, std::size_t inputs) const {
  std::int64_t count = arity.outputs;
  if (arity.outputs == Arity::per_input) count = static_cast<std::int64_t>(inputs);
  if (arity.outputs == Arity::per_later_input) count = static_cast<std::int64_t>(inputs) - 1;
  if (arity.outputs == Arity::as_named) {
    count = 0;
    for (const OutputName& output : outputs) count += length_of(output, node_attributes);
  }
  require(count >= 0 && count <= max_outputs, "{} cannot have {} outputs", name, count);
  return static_cast<int>(count);
}

int OpDefinition::first_output(const Attributes& node_attributes, std::string_view output) const {
  std::int64_t position = 0;
  for (const OutputName& each : outputs) {
    if (each.name == output) return static_cast<int>(position);
    position += length_of(each, node_attributes);
  }
  fail(Code::invalid_argument, "{} has no output '{}'", name, output);
}

bool OpDefinition::knows_attribute(std::string_view attribute) const {
  return (!attribute.empty() && std::isupper(static_cast<unsigned char>(attribute[0])) != 0) ||
         std::ranges::find(attributes, attribute) != attributes.end();
}

const OpDefinitions& all_ops() {
  static const OpDefinitions ops = collect_ops();
  return ops;
}

const OpDefinition* find_op(std::string_view name) {
  static const auto index = [] {
    std::unordered_map<std::string_view, const OpDefinition*> by_name;
    for (const OpDefinition& op : all_ops()) by_name[op.name] = &op;
    return by_name;
  }();
  const auto found = index.find(name);
  return found != index.end() ? found->second : find_custom_op(name);
}

const OpDefinition& definition_of(std::string_view name) {
  const OpDefinition* op = find_op(name);
  if (op == nullptr) fail(Code::unimplemented, "op {} is not supported", name);
  return *op;
}

bool has_side_effects(const GraphNode& node) {
  const OpDefinition* op = find_op(node.op);
  if (op == nullptr || op->has_side_effects) return true;
  return std::ranges::any_of(node.attributes.entries(), [](const auto& entry) {
    const auto* body = std::get_if<GraphPtr>(&entry.second);
    return body != nullptr && has_side_effects(**body);
  });
}

bool has_side_effects(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const auto& node) { return has_side_effects(node); });
}

Types infer_types(const Operation& operation) {
  const auto& rule = operation.definition().rule;
  if (const auto* rearrange = std::get_if<RearrangeRule>(&rule)) {
    return (*rearrange)(operation).outputs;
  }
  if (std::holds_alternative<ValueRule>(rule)) throw ValueNeeded();
  return std::get<ShapeRule>(rule)(operation);
}

double estimate_work(const Operation& operation) {
  if (operation.work_) return *operation.work_;
  std::int64_t elements = 0;
  // A gather reads only what it writes.
  constexpr std::array<std::string_view, 4> gathers{"GatherV2", "Gather", "GatherNd",
                                                    "_UpdateRows"};
  const int first = static_cast<int>(std::ranges::count(gathers, operation.op()));
  for (int i = first; i < operation.input_count(); ++i) elements += operation.shape(i).elements();
  for (const TensorType& output : operation.outputs()) elements += output.shape.elements();
  const OpDefinition& definition = operation.definition();
  if (definition.family == Family::custom) return work_of_a_custom_op;
  const auto multiply_adds = definition.multiply_adds;
  return operation.work_.emplace((work_per_element * static_cast<double>(elements)) +
                                 (multiply_adds != nullptr ? multiply_adds(operation) : 0));
}

void list_if_unsupported(DType dtype, std::set<std::string>& unsupported) {
  if (is_unsupported(dtype)) unsupported.insert("dtype " + to_string(dtype));
}

std::vector<std::string> find_unsupported(const Graph& graph) {
  std::set<std::string> found;
  for_each_node(graph, [&](const GraphNode& node) {
    for (const auto& [name, value] : node.attributes.entries()) {
      for (const DType dtype : dtypes_in(value)) list_if_unsupported(dtype, found);
    }
    const OpDefinition* op = find_op(node.op);
    // Ops that only the planner may write start with an underscore.
    const bool is_public =
        node.op == parameter_op || node.op == table_text_op || node.op == keyed_multinomial_op;
    if (op == nullptr || (node.op.starts_with('_') && !is_public)) {
      found.insert(node.op);
      return;
    }
    for (const auto& [name, value] : node.attributes.entries()) {
      if (!op->knows_attribute(name)) found.insert(node.op + "." + name);
    }
  });
  return {found.begin(), found.end()};
}

void require_supported(const Graph& graph) {
  std::string names;
  for (const std::string& name : find_unsupported(graph))
    names += (names.empty() ? "" : ", ") + name;
  if (!names.empty()) fail(Code::unimplemented, "unsupported ops: {}", names);
}

}  // namespace troupe
