#include <algorithm>

#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/graph/signature.hpp"

using namespace troupe;
using namespace troupe::c_api;

namespace {

template <class T>
T item_or(const std::vector<T>& items, int index, T fallback) {
  return index >= 0 && index < std::ssize(items) ? items[index] : fallback;
}

/// Copies as many items as fit, and returns how many there are.
template <class T>
int copy_items(const std::vector<T>& items, T* destination, int capacity) {
  const int count = static_cast<int>(items.size());
  std::copy_n(items.begin(), std::clamp(capacity, 0, count), destination);
  return count;
}

int list_length(const TF_Operation& oper, const std::vector<OpSchema::ArgumentSpec>& arguments,
                const char* name) {
  if (!oper.is_supported) fail(Code::unimplemented, "op {} is not supported", oper.node->op());
  require(name != nullptr, "the argument's name is null");
  const auto found = std::ranges::find(arguments, name, &OpSchema::ArgumentSpec::name);
  require(found != arguments.end(), "{} has no such argument as '{}'", oper.node->op(), name);
  return argument_length(*found, *oper.node);
}

}  // namespace

const char* TF_OperationName(TF_Operation* oper) {
  return oper->node->name().c_str();
}

const char* TF_OperationOpType(TF_Operation* oper) {
  return oper->node->op().c_str();
}

const char* TF_OperationDevice(TF_Operation* oper) {
  return oper->node->device().c_str();
}

void TF_OperationToNodeDef(TF_Operation* oper, TF_Buffer* node_def, TF_Status* status) {
  report_to(status, [&] { fill_buffer(*oper->node, node_def); });
}

int TF_OperationNumOutputs(TF_Operation* oper) {
  return static_cast<int>(oper->output_types.size());
}

TF_DataType TF_OperationOutputType(TF_Output output) {
  if (output.oper == nullptr) return {};
  return item_or(output.oper->output_types, output.index, {});
}

int TF_OperationOutputListLength(TF_Operation* oper, const char* name, TF_Status* status) {
  return report_to(status, [&] { return list_length(*oper, oper->signature->outputs, name); }, -1);
}

int TF_OperationNumInputs(TF_Operation* oper) {
  return static_cast<int>(oper->inputs.size());
}

TF_DataType TF_OperationInputType(TF_Input input) {
  if (input.oper == nullptr) return {};
  return item_or(input.oper->input_types, input.index, {});
}

int TF_OperationInputListLength(TF_Operation* oper, const char* name, TF_Status* status) {
  return report_to(status, [&] { return list_length(*oper, oper->signature->inputs, name); }, -1);
}

TF_Output TF_OperationInput(TF_Input input) {
  return item_or(input.oper->inputs, input.index, {nullptr, -1});
}

void TF_OperationAllInputs(TF_Operation* oper, TF_Output* inputs, int capacity) {
  copy_items(oper->inputs, inputs, capacity);
}

int TF_OperationOutputNumConsumers(TF_Output output) {
  return TF_OperationOutputConsumers(output, nullptr, 0);
}

int TF_OperationOutputConsumers(TF_Output output, TF_Input* consumers, int capacity) {
  const std::scoped_lock lock(output.oper->graph->mutex);
  int count = 0;
  for (const TF_Input consumer : output.oper->consumers) {
    if (TF_OperationInput(consumer).index != output.index) continue;
    if (count < capacity) consumers[count] = consumer;
    ++count;
  }
  return count;
}

int TF_OperationNumControlInputs(TF_Operation* oper) {
  return TF_OperationGetControlInputs(oper, nullptr, 0);
}

int TF_OperationGetControlInputs(TF_Operation* oper, TF_Operation** inputs, int capacity) {
  return copy_items(oper->control_inputs, inputs, capacity);
}

int TF_OperationNumControlOutputs(TF_Operation* oper) {
  return TF_OperationGetControlOutputs(oper, nullptr, 0);
}

int TF_OperationGetControlOutputs(TF_Operation* oper, TF_Operation** outputs, int capacity) {
  const std::scoped_lock lock(oper->graph->mutex);
  return copy_items(oper->control_outputs, outputs, capacity);
}
