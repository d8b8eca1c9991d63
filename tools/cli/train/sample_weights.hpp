#pragma once

#include "support/flags.hpp"

namespace troupe::cli {

/// Computes a step's input `sample_weight` where no file gives it. It keeps no state between calls,
/// so that each worker can apply it to its own share.
class SampleWeights {
 public:
  /// Those of `--class-weights`, if it is given. Throws if `step` cannot take them.
  static SampleWeights for_training(const TrainFlags& flags, const Signature& step);
  /// Rows of `--eval` without weights count once each, as in Keras, whatever their class.
  static SampleWeights for_evaluation(const TrainFlags& flags, const Signature& step);

  /// The step with only those inputs that the data must have.
  const Signature& data_signature() const { return data_signature_; }
  /// Any rows of the data, with their weights added.
  NamedTensors added_to(NamedTensors rows) const;

 private:
  SampleWeights(Signature step, bool computes_weights, ClassWeights class_weights);

  Shape shape_for(const NamedTensors& rows) const;
  std::vector<double> weights_of(const Tensor& labels, std::int64_t count) const;

  Signature data_signature_;
  /// Empty if there is nothing to add.
  std::optional<TensorSpec> spec_;
  ClassWeights class_weights_;
};

}  // namespace troupe::cli
