#include "runtime/training/counted_step.hpp"

#include "devices/plan/purify.hpp"
#include "runtime/saved_model_contents.hpp"

namespace troupe {
namespace {

constexpr const char* counter = CountedStep::report;

Graph counting(Graph step) {
  const Value handle = step.add(variable_handle(counter, ""));
  const Value one = step.add_constant("one", Tensor::scalar<std::int64_t>(1));
  step.add({"count", "AssignAddVariableOp", {handle, one}});
  return step;
}

Graph reporting() {
  Graph graph;
  const Value handle = graph.add(variable_handle(counter, ""));
  graph.results = {graph.add({"count", "ReadVariableOp", {handle}})};
  return graph;
}

}  // namespace

CountedStep::CountedStep(SavedModel saved, const std::string& signature)
    : saved_(std::move(saved)), signature_(&saved_.signature(signature)) {
  if (!signature_->status.ok()) throw Error(signature_->status);
}

SavedModel CountedStep::model(const TrainingState& state) const {
  auto contents = std::make_shared<SavedModel::Contents>(*saved_.contents_);
  contents->signatures = {*signature_, {.name = report, .outputs = {{report, DType::int64}}}};
  contents->module.functions = {
      {signature_->name, counting(saved_.contents_->module.functions.at(signature_->name))},
      {report, reporting()}};
  contents->module.is_transient = true;
  contents->module.variables = state.variables;
  contents->module.variables[counter] = Tensor::scalar(state.step);
  return SavedModel(std::move(contents));
}

TrainingState CountedStep::state_of(NamedTensors variables) {
  const std::int64_t step = variables.at(counter).values<std::int64_t>()[0];
  variables.erase(counter);
  return {step, std::move(variables)};
}

}  // namespace troupe
