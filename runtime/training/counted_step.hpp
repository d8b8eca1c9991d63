#pragma once

#include "runtime/training/crew.hpp"

namespace troupe {

/// A training step that also counts itself, in one more variable. A call writes all its variables
/// or none, so a replica always knows its own step, whichever of its answers were lost.
class CountedStep {
 public:
  /// The signature whose only output, of the same name, is the count.
  static constexpr const char* report = "__troupe_step";

  /// Throws if the signature is missing or cannot run.
  CountedStep(SavedModel saved, const std::string& signature);

  const Signature& signature() const { return *signature_; }
  /// A model of the two signatures alone.
  SavedModel model(const TrainingState& state) const;
  /// From the variables of such a model.
  static TrainingState state_of(NamedTensors variables);

 private:
  SavedModel saved_;
  const Signature* signature_;
};

}  // namespace troupe
