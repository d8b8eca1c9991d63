#pragma once

#include "messages/graph/graph.hpp"
#include "runtime/training/worker_pool.hpp"

namespace troupe {

/// A training step, rewritten for elastic training. It runs on any share of a batch, fails on a
/// loss that is not finite, and counts itself in one more variable. A call writes all its variables
/// or none, so a replica always knows its own step, whichever of its answers were lost.
class ElasticStep {
 public:
  /// The signature whose only output, of the same name, is the count.
  static constexpr const char* counter_signature = "__troupe_step";

  /// Throws if the signature is missing or cannot run.
  ElasticStep(SavedModel saved, const TrainerOptions& options);

  /// The step's signature, with the additional inputs of `inputs_for`.
  const Signature& signature() const { return signature_; }
  /// The model's variables, and the positions of the random streams.
  const NamedTensors& initial_variables() const { return initial_variables_; }
  /// A model with only the step and the signature that reads its count.
  SavedModel model(const TrainingState& state) const;
  /// Splits the variables of such a model into the count and the rest.
  static TrainingState state_of(NamedTensors variables);
  std::vector<std::int64_t> random_streams(const TrainingState& state) const;

 private:
  SavedModel saved_;
  Signature signature_;
  Graph graph_;
  std::vector<std::string> streams_;
  NamedTensors initial_variables_;
};

}  // namespace troupe
