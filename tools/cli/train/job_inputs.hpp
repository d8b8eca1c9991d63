#pragma once

#include "train/evaluation.hpp"
#include "train/position.hpp"

namespace troupe::cli {

/// The model and the data that a job's flags name.
struct JobInputs {
  /// Throws if they do not fit each other, or the flags.
  explicit JobInputs(const TrainFlags& flags);

  SavedModel saved;
  SampleWeights weights;
  Dataset data;
  std::optional<EvaluationData> evaluation;
  /// Whether the step has collectives, and so can run on several workers.
  bool can_be_shared;
};

/// Which rows each step takes. They follow from its number, so any worker finds its own.
class Schedule {
 public:
  /// Any save of the same run gives the same schedule. `inputs` must outlive it.
  Schedule(const TrainFlags& flags, const JobInputs& inputs, const Position& first);

  std::int64_t last_step() const { return last_step_; }
  /// Some rows of a step's batch. Any thread may call it.
  NamedTensors rows_of(std::int64_t step, std::int64_t first, std::int64_t count) const;

 private:
  const JobInputs* inputs_;
  RowOrder order_;
  std::int64_t batch_;
  /// The rows that earlier runs have taken beyond what this one's batches would have.
  std::int64_t offset_;
  std::int64_t last_step_;
};

/// All that decides what a job computes.
JobIdentity identity_of(const TrainFlags& flags, const JobInputs& inputs, const Position& first);

}  // namespace troupe::cli
