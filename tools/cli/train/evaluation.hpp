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

  NamedTensors read(std::int64_t first, std::int64_t count) const {
    return weights.added_to(rows.slice(first, count));
  }

  SampleWeights weights;
  Dataset rows;
};

}  // namespace troupe::cli
