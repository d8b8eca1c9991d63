#include "train/evaluation.hpp"

#include "support/model_call.hpp"
#include "support/specs.hpp"

namespace troupe::cli {
namespace {

MetricTotals evaluate_on(const std::string& member, const TrainFlags& flags,
                         const SavedModel& trained, const EvaluationData& data,
                         const std::stop_token& stop) {
  Context context(flags.environment(), {.timeout = flags.timeout()});
  const std::string task = member.empty() ? "" : context.connect(member, flags.connect_timeout());
  const Function function = Model(context, trained, on_task(task, flags.device), flags.timeout())
                                .signature(evaluation_signature);
  MetricTotals outputs;
  for (std::int64_t first = 0; first < data.rows.rows(); first += flags.batch) {
    const std::int64_t rows = std::min(flags.batch, data.rows.rows() - first);
    NamedTensors inputs = data.weights.added_to(data.rows.slice(first, rows));
    feed_group(function.signature(), 1, 1, inputs);
    outputs.add(function(inputs, {.stop = stop}), rows);
  }
  return outputs;
}

}  // namespace

MetricTotals evaluate(const TrainFlags& flags, const SavedModel& trained,
                      const EvaluationData& data, const std::vector<std::string>& members,
                      const std::stop_token& stop) {
  Status failure{Code::unavailable, "there is no worker to evaluate on"};
  for (const std::string& member : members) {
    try {
      return evaluate_on(member, flags, trained, data, stop);
    } catch (const Error& error) {
      if (error.code() != Code::unavailable && error.code() != Code::deadline_exceeded) throw;
      failure = error.status();
    }
  }
  throw Error(failure);
}

}  // namespace troupe::cli
