#include "runtime/c_api/shapes/shape_refiner.hpp"

#include <map>

#include "devices/cpu/cpu_device.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/evaluate.hpp"
#include "devices/shapes/infer.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/core/dtypes.hpp"
#include "runtime/c_api/shapes/function_body.hpp"
#include "runtime/formats/graphdef/graphdef_index.hpp"

namespace troupe::c_api {
namespace {

using inference::StaticTensor;

constexpr std::int64_t max_small_elements = 1024;
constexpr int max_call_depth = 32;
// What one call may read of functions beyond its own, counting each as often as it is called.
constexpr std::size_t max_nested_function_bytes = 16 << 20;
constexpr std::size_t least_call_bytes = 1024;

const schema::Attribute& attribute_or_empty(const TF_Operation& operation, const char* name) {
  const schema::Attribute* value = attribute_of(*operation.node, name);
  return value != nullptr ? *value : schema::Attribute::default_instance();
}

/// A Const is the one op whose attributes are too large to decode in passing.
GraphNode decoded_node(const TF_Operation& operation) {
  const schema::Node& node = *operation.node;
  GraphNode decoded{node.name(), node.op(), std::vector<Value>(operation.inputs.size())};
  if (node.op() == "Const") {
    const schema::Shape& shape = attribute_or_empty(operation, "value").tensor().shape();
    decoded.attributes.set("shape", decode_partial_shape(shape));
  } else if (!has_legacy_open_shape(node, operation.producer)) {
    decoded.attributes = decode_attributes(node.attributes());
  }
  return decoded;
}

std::vector<StaticTensor> unknown_outputs(const TF_Operation& operation) {
  std::vector<StaticTensor> outputs;
  for (const TF_DataType dtype : operation.output_types) outputs.push_back({base_dtype(dtype)});
  return outputs;
}

/// What the exporter knew outweighs what is inferred here.
void add_stated_shapes(const TF_Operation& operation, std::span<StaticTensor> outputs) {
  const auto& shapes = attribute_or_empty(operation, "_output_shapes").list().shapes();
  for (int i = 0; i < std::min<int>(shapes.size(), static_cast<int>(outputs.size())); ++i) {
    const PartialShape stated = inference::normalised(decode_partial_shape(shapes[i]));
    PartialShape& shape = outputs[i].shape;
    if (!catch_status([&] { shape = inference::merge_shapes(shape, stated); }).ok()) shape = stated;
  }
}

/// Reading a whole function would only find again what its exporter has stated.
bool is_described_call(const TF_Operation& operation, const TF_Graph& library) {
  const auto& shapes = attribute_or_empty(operation, "_output_shapes").list().shapes();
  return !shapes.empty() && callee_of(operation, library) != nullptr &&
         std::ranges::none_of(shapes, &schema::Shape::unknown_rank);
}

/// Whether its outputs are constant if its inputs are.
bool is_foldable(const TF_Operation& operation) {
  const std::string& name = operation.node->op();
  if (operation.inputs.empty()) return name == "Const";
  const OpDefinition* op = find_op(name);
  if (op == nullptr || op->has_side_effects || op->family == Family::control ||
      op->family == Family::custom || std::holds_alternative<LoweringRule>(op->rule)) {
    return false;
  }
  const auto names_function = [](const auto& entry) { return entry.second.has_function(); };
  return name != "PlaceholderWithDefault" && !name.ends_with("Enter") && !name.ends_with("Exit") &&
         !name.ends_with("Merge") &&
         std::ranges::none_of(operation.node->attributes(), names_function);
}

bool is_small(const StaticTensor& tensor) {
  // A shape that depends on data is left to its op, which cannot make much of small inputs.
  std::int64_t room = max_small_elements;
  for (const std::int64_t size : tensor.shape.dims.value_or(Ints{})) {
    room /= std::max<std::int64_t>(size, 1);
  }
  return room > 0 && !holds_objects(tensor.dtype);
}

/// A Merge's input from a loop's later iterations is not one.
bool is_earlier(TF_Output input, const TF_Operation& reader) {
  return input.oper != nullptr && input.oper->id < reader.id;
}

struct Ancestor {
  const TF_Operation* operation;
  /// How many inputs of the other ancestors it gives.
  int readers = 0;
  Tensors outputs{};
};

/// `last`, and what it depends on through the inputs that are `wanted`, by their ids.
std::map<int, Ancestor> ancestors_of(const TF_Operation& last,
                                     FunctionRef<bool(TF_Output)> wanted) {
  std::map<int, Ancestor> found{{last.id, {&last}}};
  for (std::vector pending{&last}; !pending.empty();) {
    const TF_Operation& reader = *pending.back();
    pending.pop_back();
    for (const TF_Output input : reader.inputs) {
      if (!is_earlier(input, reader) || !wanted(input)) continue;
      Ancestor& ancestor = found.try_emplace(input.oper->id, Ancestor{input.oper}).first->second;
      if (ancestor.readers++ == 0) pending.push_back(input.oper);
    }
  }
  return found;
}

}  // namespace

ShapeRefiner& ShapeRefiner::of(TF_Graph& graph) {
  if (!graph.shapes) graph.shapes = std::make_shared<ShapeRefiner>(graph);
  return *graph.shapes;
}

void ShapeRefiner::add(const TF_Operation& operation) {
  for (const TF_Output input : operation.inputs) {
    if (is_earlier(input, operation)) infer_with_ancestors(*input.oper);
  }
  std::vector<StaticTensor> outputs = unknown_outputs(operation);
  const Status status = catch_status([&] { outputs = apply_rule(operation); });
  require(status.code != Code::invalid_argument, "{}", status.message);
  keep(operation, std::move(outputs));
}

const PartialShape& ShapeRefiner::shape(TF_Output output) {
  infer_with_ancestors(*output.oper);
  return known(output).shape;
}

void ShapeRefiner::refine(TF_Output output, const PartialShape& stated) {
  PartialShape merged = inference::merge_shapes(shape(output), stated);
  // What a reader knows must not depend on whether anybody has asked yet.
  for (const TF_Input reader : output.oper->consumers) infer_with_ancestors(*reader.oper);
  known(output).shape = std::move(merged);
}

std::optional<Tensor> ShapeRefiner::value(TF_Output output) {
  infer_with_ancestors(*output.oper);
  if (known(output).value) return known(output).value;
  return cost_of(output) == Cost::not_constant ? std::nullopt : compute(output);
}

bool ShapeRefiner::is_inferred(const TF_Operation& operation) const {
  return operation.id < std::ssize(inferred_) && inferred_[operation.id] != nullptr;
}

StaticTensor& ShapeRefiner::known(TF_Output output) {
  return inferred_[output.oper->id]->outputs[output.index];
}

ShapeRefiner::Cost ShapeRefiner::cost_of(TF_Output output) {
  return known(output).value ? Cost::small : inferred_[output.oper->id]->cost;
}

void ShapeRefiner::infer_with_ancestors(const TF_Operation& operation) {
  if (is_inferred(operation)) return;
  const auto is_new = [&](TF_Output input) { return !is_inferred(*input.oper); };
  for (const auto& [id, ancestor] : ancestors_of(operation, is_new)) {
    const TF_Operation& next = *ancestor.operation;
    // The import is long over, so an operation that does not fit is left for a session to refuse.
    std::vector<StaticTensor> outputs = unknown_outputs(next);
    if (!is_described_call(next, *library_)) catch_status([&] { outputs = apply_rule(next); });
    add_stated_shapes(next, outputs);
    keep(next, std::move(outputs));
  }
}

std::vector<StaticTensor> ShapeRefiner::apply_rule(const TF_Operation& operation) {
  if (const schema::Function* function = callee_of(operation, *library_)) {
    return infer_call(operation, *function);
  }
  const StaticTensor next_iteration;
  std::vector<const StaticTensor*> inputs;
  for (const TF_Output input : operation.inputs) {
    inputs.push_back(is_earlier(input, operation) ? &known(input) : &next_iteration);
  }
  const auto constants = [&](int index) {
    const TF_Output input = operation.inputs[index];
    return is_earlier(input, operation) ? small_value(input) : nullptr;
  };
  const GraphNode node = decoded_node(operation);
  std::vector<StaticTensor> outputs = unknown_outputs(operation);
  inference::Context context(node, std::move(inputs), constants, outputs);
  inference::infer_outputs(context);
  return outputs;
}

std::vector<StaticTensor> ShapeRefiner::infer_call(const TF_Operation& call,
                                                   const schema::Function& function) {
  std::vector<StaticTensor> outputs = unknown_outputs(call);
  const std::size_t bytes = depth_ == 0 ? 0 : std::max(function.ByteSizeLong(), least_call_bytes);
  if (depth_ == 0) function_bytes_left_ = max_nested_function_bytes;
  if (depth_ == max_call_depth || bytes > function_bytes_left_ ||
      attribute_or_empty(call, "_disable_call_shape_inference").flag()) {
    return outputs;
  }
  function_bytes_left_ -= bytes;
  // A function that is damaged, or does not fit its call, is left for a session to refuse.
  catch_status([&] {
    const FunctionBody body(function, call, *library_);
    ShapeRefiner inner(*library_);
    inner.depth_ = depth_ + 1;
    inner.function_bytes_left_ = function_bytes_left_;
    inner.host_ = host_;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      small_value(call.inputs[i]);
      const StaticTensor& given = known(call.inputs[i]);
      inner.keep(body.graph.operations[i], {{.dtype = given.dtype,
                                             .shape = given.shape,
                                             .contents = given.contents,
                                             .value = given.value}});
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].shape = inner.shape(body.results[i]);
      outputs[i].contents = inner.known(body.results[i]).contents;
    }
    function_bytes_left_ = inner.function_bytes_left_;
  });
  return outputs;
}

void ShapeRefiner::keep(const TF_Operation& operation, std::vector<StaticTensor> outputs) {
  Cost cost = std::ranges::all_of(outputs, is_small) ? Cost::small : Cost::large;
  for (const TF_Output input : operation.inputs) {
    cost = std::max(cost, is_earlier(input, operation) ? cost_of(input) : Cost::not_constant);
  }
  if (cost != Cost::not_constant && !is_foldable(operation)) cost = Cost::not_constant;
  if (operation.id >= std::ssize(inferred_)) inferred_.resize(operation.id + 1);
  inferred_[operation.id] = std::make_unique<Inferred>(Inferred{std::move(outputs), cost});
}

const Tensor* ShapeRefiner::small_value(TF_Output output) {
  const std::optional<Tensor>& value = known(output).value;
  if (!value && cost_of(output) == Cost::small) compute(output);
  return value ? &*value : nullptr;
}

std::optional<Tensor> ShapeRefiner::compute(TF_Output output) {
  const auto is_missing = [&](TF_Output input) { return !known(input).value; };
  std::map<int, Ancestor> ancestors = ancestors_of(*output.oper, is_missing);
  const auto take = [&](TF_Output input) {
    if (known(input).value) return *known(input).value;
    Ancestor& source = ancestors.at(input.oper->id);
    Tensor tensor = source.outputs.at(input.index);
    if (--source.readers == 0) source.outputs.clear();
    require(tensor.dtype() != DType::invalid, "it is on a branch that is not taken");
    return tensor;
  };
  for (auto& [id, ancestor] : ancestors) {
    Inferred& inferred = *inferred_[id];
    const Status status = catch_status([&, &next = ancestor] {
      require(inferred.cost != Cost::not_constant, "it has failed before");
      Tensors inputs;
      for (const TF_Output input : next.operation->inputs) inputs.push_back(take(input));
      next.outputs = run(*next.operation, inputs);
      require(next.outputs.size() == inferred.outputs.size(), "it gives other outputs");
    });
    // All that depend on it fail as well, so that no later question walks through them again.
    if (!status.ok()) {
      inferred.cost = Cost::not_constant;
      ancestor.outputs.clear();
    }
    for (std::size_t i = 0; inferred.cost == Cost::small && i < ancestor.outputs.size(); ++i) {
      const Tensor& tensor = ancestor.outputs[i];
      if (tensor.dtype() != DType::invalid) inferred.outputs[i].value = tensor;
    }
  }
  std::optional<Tensor> result;
  catch_status([&] { result = take(output); });
  return result;
}

Tensors ShapeRefiner::run(const TF_Operation& operation, std::span<const Tensor> inputs) {
  const GraphNode node = decoded_node(operation);
  if (node.op == "Const") return {decode_tensor(attribute_or_empty(operation, "value").tensor())};
  if (node.op == "Switch") {
    require(inputs[1].shape().rank() == 0, "the predicate must be a scalar");
    Tensors branches(2);
    branches[inputs[1].values<bool>().front() ? 1 : 0] = inputs[0];
    return branches;
  }
  const OpDefinition& op = definition_of(node.op);
  if (op.family == Family::structure) return {inputs.begin(), inputs.end()};
  op.check_node(node);
  if (!host_) host_ = make_cpu_device(1);
  StepState step;
  return evaluate(node, inputs, *host_, step).outputs;
}

}  // namespace troupe::c_api
