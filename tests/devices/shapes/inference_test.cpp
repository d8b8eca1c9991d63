#include <set>

#include "devices/shapes/infer.hpp"
#include "tests/support/check.hpp"
#include "tests/support/op_cases.hpp"

namespace troupe::test {
namespace {

using inference::StaticTensor;

/// What is hidden of a case's inputs. All but the first and the last also hide the constants.
enum class Erased : std::uint8_t { nothing, values, odd_sizes, all_sizes, ranks, sizes_of_floats };

PartialShape erased_shape(const Tensor& tensor, Erased erased) {
  if (erased == Erased::ranks) return {};
  const bool is_float = tensor.dtype() == DType::float32;
  Ints dims(tensor.shape().begin(), tensor.shape().end());
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (erased == Erased::all_sizes || (erased == Erased::odd_sizes && axis % 2 == 1) ||
        (erased == Erased::sizes_of_floats && is_float)) {
      dims[axis] = -1;
    }
  }
  return {dims};
}

std::vector<StaticTensor> inferred_outputs(const OpCase& op_case, Erased erased) {
  std::vector<StaticTensor> inputs;
  for (const Tensor& input : op_case.inputs) {
    inputs.push_back({input.dtype(), erased_shape(input, erased)});
  }
  std::vector<const StaticTensor*> pointers;
  for (const StaticTensor& input : inputs) pointers.push_back(&input);
  std::vector<StaticTensor> outputs;
  for (const Tensor& output : op_case.outputs) outputs.push_back({output.dtype()});
  const auto constants = [&](int index) {
    const bool has_values = erased == Erased::nothing || erased == Erased::sizes_of_floats;
    return has_values && inference::is_fully_known(inputs[index].shape) ? &op_case.inputs[index]
                                                                        : nullptr;
  };
  const GraphNode node{"node", op_case.op, std::vector<Value>(inputs.size()), op_case.attributes};
  inference::Context context(node, pointers, constants, outputs);
  inference::infer_outputs(context);
  return outputs;
}

TEST_CASE("a static shape is true of TensorFlow's result, whatever is unknown of the inputs") {
  std::set<std::string> refused;
  for (const OpCase& op_case : op_cases()) {
    // Like TensorFlow, the rule expects a lenient comparison of unknown sizes to broadcast.
    const bool is_lenient = !op_case.attributes.get("incompatible_shape_error", true);
    if (!op_case.error.empty() || op_case.outputs.empty() || is_lenient) continue;
    for (const Erased erased : {Erased::nothing, Erased::values, Erased::odd_sizes,
                                Erased::all_sizes, Erased::ranks, Erased::sizes_of_floats}) {
      std::vector<StaticTensor> outputs;
      const Status status = catch_status([&] { outputs = inferred_outputs(op_case, erased); });
      if (!status.ok()) refused.insert(op_case.op);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        INFO(op_case.op, " at ", op_case.place, " has ", to_string(outputs[i].shape));
        CHECK(outputs[i].shape.admits(op_case.outputs[i].shape()));
      }
    }
  }
  // TensorFlow runs some inputs of these eagerly that it refuses in a graph.
  CHECK(refused == std::set<std::string>{"AvgPool", "BatchToSpaceND", "BiasAdd", "BiasAddGrad",
                                         "Conv2D", "Fill", "MaxPool", "QuantizedReshape", "Range",
                                         "ReduceJoin", "SpaceToBatchND", "Sum"});
}

}  // namespace
}  // namespace troupe::test
