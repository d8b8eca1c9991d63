#pragma once

#include "messages/protocols/job_messages.hpp"
#include "troupe/trainer.hpp"

namespace troupe {

/// A training step, rewritten for elastic training. It runs on any share of a batch, fails on a
/// loss that is not finite, and keeps the positions of its random ops in variables.
class ElasticStep {
 public:
  /// Throws if a signature is missing or cannot run.
  ElasticStep(const SavedModel& saved, const TrainerOptions& options);

  /// The step, and any signature that evaluates. The device and the timeout are left to fill in.
  const job::Load& load() const { return load_; }
  /// The model's variables, and the positions of the random streams.
  const NamedTensors& initial_variables() const { return initial_variables_; }

 private:
  job::Load load_;
  NamedTensors initial_variables_;
};

/// Splits the variables of such a step into those of `saved` and the random streams.
TrainingState state_of(Snapshot snapshot, const SavedModel& saved);

}  // namespace troupe
