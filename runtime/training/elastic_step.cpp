#include "runtime/training/elastic_step.hpp"

#include "devices/plan/passes/functionalize.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/codecs/wire_codec.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"
#include "runtime/model/saved_model_contents.hpp"
#include "runtime/training/random_ops.hpp"
#include "runtime/training/row_weights.hpp"
#include "runtime/training/share_inputs.hpp"

namespace troupe {
namespace {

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

job::FunctionSpec function_spec_of(const Signature& signature) {
  job::FunctionSpec spec{signature.name};
  for (const TensorSpec& input : signature.inputs) {
    spec.inputs.push_back(input.name);
    if (input.shape.dims && !input.shape.dims->empty()) {
      spec.fixed_rows = std::max(spec.fixed_rows, input.shape.dims->front());
    }
  }
  for (const TensorSpec& output : signature.outputs) spec.outputs.push_back(output.name);
  return spec;
}

}  // namespace

ElasticStep::ElasticStep(const SavedModel& saved, const TrainerOptions& options)
    : initial_variables_(saved.variables()) {
  Signature signature = saved.signature(options.signature);
  if (!signature.status.ok()) throw Error(signature.status);
  const std::map<std::string, Graph>& functions = saved.contents_->module.functions;
  RandomOpRewriter random_ops(options.seed);
  const std::vector<Dependence> inputs = dependences_of(signature);
  Graph graph = with_loss_checks(functions.at(signature.name), signature);
  graph = apply_everywhere(std::bind_front(&RandomOpRewriter::rewrite, &random_ops), graph, inputs);
  graph = apply_everywhere(weight_by_rows, graph, inputs);
  Module module;
  module.functions[signature.name] = with_share_inputs(graph, signature);
  load_.train = function_spec_of(signature);
  if (!options.evaluation_signature.empty()) {
    const Signature& evaluation = saved.signature(options.evaluation_signature);
    if (!evaluation.status.ok()) throw Error(evaluation.status);
    require(evaluation.name != signature.name, "signature '{}' cannot both train and evaluate",
            signature.name);
    module.functions[evaluation.name] = functions.at(evaluation.name);
    load_.evaluate = function_spec_of(evaluation);
  }
  load_.tensors[job::Load::module_key] = encode_module(module).at(0);

  const std::size_t streams = random_ops.streams();
  std::vector<std::int64_t> positions = options.random_streams;
  // Where the positions were not kept, this skips more than the earlier steps can have drawn.
  constexpr unsigned skip_bits = 40;
  if (positions.empty()) positions.assign(streams, options.steps_done << skip_bits);
  require(positions.size() == streams, "the step has {} random streams, not {}", streams,
          positions.size());
  for (std::size_t i = 0; i < streams; ++i) {
    initial_variables_[stream_variable(i)] = Tensor::scalar(positions[i]);
  }
  for (const auto& [name, value] : initial_variables_) load_.variables.push_back(name);
}

TrainingState state_of(Snapshot snapshot, const SavedModel& saved) {
  TrainingState state{snapshot.version.step, std::move(snapshot.variables)};
  while (const auto stream =
             state.variables.extract(stream_variable(state.random_streams.size()))) {
    state.random_streams.push_back(stream.mapped().values<std::int64_t>()[0]);
  }
  // A step may also make variables of its own, which no checkpoint has a place for.
  std::erase_if(state.variables,
                [&](const auto& it) { return !saved.variables().contains(it.first); });
  return state;
}

}  // namespace troupe
