#include "runtime/training/elastic_step.hpp"

#include "devices/plan/passes/functionalize.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/core/dtypes.hpp"
#include "runtime/model/saved_model_contents.hpp"
#include "runtime/training/random_ops.hpp"
#include "runtime/training/row_weights.hpp"
#include "runtime/training/share.hpp"

namespace troupe {
namespace {

constexpr const char* counter = ElasticStep::counter_signature;

Graph with_step_counter(Graph step) {
  const Value handle = step.add(variable_handle(counter, ""));
  const Value one = step.add_constant("one", Tensor::scalar<std::int64_t>(1));
  step.add({"count", "AssignAddVariableOp", {handle, one}});
  return step;
}

Graph step_counter_reader() {
  Graph graph;
  const Value handle = graph.add(variable_handle(counter, ""));
  graph.results = {graph.add({"count", "ReadVariableOp", {handle}})};
  return graph;
}

std::vector<Dependence> dependences_of(const Signature& signature) {
  std::vector<Dependence> inputs;
  for (const TensorSpec& input : signature.inputs) {
    const bool is_size = input.name == "group_size";
    inputs.push_back({.on_rows = !is_size && input.name != "group_key", .is_group_size = is_size});
  }
  return inputs;
}

/// A loss of the whole group is checked last, where that holds nothing up. A member's own is
/// checked at once, so that the others never get its gradients.
Graph with_loss_checks(const Graph& step, const Signature& signature) {
  const Dependences dependences(step, dependences_of(signature));
  std::multimap<int, std::size_t> outputs_after;
  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    const TensorSpec& output = signature.outputs[i];
    if (output.name.find("loss") == std::string::npos || !is_floating(output.dtype)) continue;
    const Value loss = step.results.at(i);
    outputs_after.emplace(dependences.of(loss).on_rows ? loss.node : step.nodes.size() - 1, i);
  }
  Rewriter rewriter(step);
  for (int i = 0; i < std::ssize(step.nodes); ++i) {
    rewriter.emit(i, rewriter.translated(i));
    for (auto [due, end] = outputs_after.equal_range(i); due != end; ++due) {
      rewriter.target().add({signature.outputs[due->second].name,
                             "CheckNumerics",
                             {rewriter.translate(step.results[due->second])},
                             {{"message", std::string("the loss is not finite")}}});
    }
  }
  return rewriter.finish();
}

}  // namespace

ElasticStep::ElasticStep(SavedModel saved, const TrainerOptions& options)
    : saved_(std::move(saved)),
      signature_(saved_.signature(options.signature)),
      initial_variables_(saved_.variables()) {
  if (!signature_.status.ok()) throw Error(signature_.status);
  RandomOpRewriter random_ops(options.seed);
  const std::vector<Dependence> inputs = dependences_of(signature_);
  graph_ = with_loss_checks(saved_.contents_->module.functions.at(signature_.name), signature_);
  graph_ =
      apply_everywhere(std::bind_front(&RandomOpRewriter::rewrite, &random_ops), graph_, inputs);
  graph_ = apply_everywhere(weight_by_rows, graph_, inputs);
  graph_ = with_step_counter(with_share_inputs(graph_, signature_));

  streams_ = random_ops.streams();
  std::vector<std::int64_t> positions = options.random_streams;
  // Where the positions were not kept, this skips more than the earlier steps can have drawn.
  constexpr unsigned skip_bits = 40;
  if (positions.empty()) positions.assign(streams_.size(), options.steps_done << skip_bits);
  require(positions.size() == streams_.size(), "the step has {} random streams, not {}",
          streams_.size(), positions.size());
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    initial_variables_[streams_[i]] = Tensor::scalar(positions[i]);
  }
}

SavedModel ElasticStep::model(const TrainingState& state) const {
  auto contents = std::make_shared<SavedModel::Contents>(*saved_.contents_);
  contents->signatures = {
      signature_, {.name = counter_signature, .outputs = {{counter_signature, DType::int64}}}};
  contents->module.functions = {{signature_.name, graph_},
                                {counter_signature, step_counter_reader()}};
  contents->module.is_training_state = true;
  contents->module.variables = state.variables;
  contents->module.variables[counter] = Tensor::scalar(state.step);
  return SavedModel(std::move(contents));
}

std::vector<std::int64_t> ElasticStep::random_streams(const TrainingState& state) const {
  std::vector<std::int64_t> positions;
  for (const std::string& stream : streams_) {
    positions.push_back(state.variables.at(stream).values<std::int64_t>()[0]);
  }
  return positions;
}

TrainingState ElasticStep::state_of(NamedTensors variables) {
  const std::int64_t step = variables.at(counter).values<std::int64_t>()[0];
  variables.erase(counter);
  variables.erase(share_variable);
  return {step, std::move(variables)};
}

}  // namespace troupe
