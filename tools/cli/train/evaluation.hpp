#pragma once

#include "train/dataset.hpp"
#include "train/epochs.hpp"
#include "train/sample_weights.hpp"

namespace troupe::cli {

/// The rows of `--eval`.
struct EvaluationData {
  EvaluationData(const TrainFlags& flags, const Signature& step)
      : weights(SampleWeights::for_evaluation(flags, step)),
        rows(flags.eval, weights.data_signature()) {}

  SampleWeights weights;
  Dataset rows;
};

/// Runs the signature over all of `data`, on the first of `members` that lives to the end. The
/// empty address is this process.
MetricTotals evaluate(const TrainFlags& flags, const SavedModel& trained,
                      const EvaluationData& data, const std::vector<std::string>& members,
                      const std::stop_token& stop);

}  // namespace troupe::cli
