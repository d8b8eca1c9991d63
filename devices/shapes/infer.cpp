#include "devices/shapes/infer.hpp"

#include <unordered_map>

#include "devices/ops/schema/registry.hpp"
#include "devices/shapes/rules.hpp"
#include "devices/shapes/signature.hpp"
#include "devices/shapes/stand_ins.hpp"

namespace troupe::inference {
namespace {

using RuleIndex = std::unordered_map<std::string_view, RuleRegistration>;

RuleIndex index_rules() {
  RuleIndex index;
  for (const auto table : {array_rules, data_rules, layer_rules, math_rules, shape_rules,
                           slicing_rules, state_rules, tensor_signatures}) {
    for (const RuleRegistration& row : table()) {
      for (std::string_view ops = row.ops; !ops.empty();) {
        const auto [entry, is_new] = index.try_emplace(take_until(ops, " "), row);
        if (!is_new) fail(Code::internal, "op {} has two rules for partial shapes", entry->first);
      }
    }
  }
  return index;
}

/// For an op that no table names.
Rule rule_of_family(const OpDefinition& op) {
  if (op.has(Trait::identity)) return forward_inputs;
  if (op.family == Family::elementwise) return broadcast_inputs;
  if (op.family == Family::reduction) return reduce_axes;
  // An update of a reference variable returns that variable.
  const bool is_update = !op.inputs.empty() && op.inputs.front().is_reference &&
                         op.fixed_outputs == 1 && op.outputs.front().is_reference;
  return is_update ? forward_inputs : by_stand_ins;
}

}  // namespace

void infer_outputs(Context& context) {
  static const RuleIndex rules = index_rules();
  if (const auto found = rules.find(context.op()); found != rules.end()) {
    const RuleRegistration& row = found->second;
    if (!row.signature.empty()) apply_signature(row.signature, context);
    if (row.rule != nullptr) row.rule(context);
  } else if (const OpDefinition* op = find_op(context.op())) {
    const Rule rule = rule_of_family(*op);
    rule(context);
  }
  for (int i = 0; i < context.output_count(); ++i) {
    StaticTensor& output = context.output(i);
    for (PartialShape* shape : {&output.shape, &output.contents, &output.listed}) {
      *shape = normalised(std::move(*shape));
    }
  }
}

}  // namespace troupe::inference
