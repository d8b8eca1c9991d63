#pragma once

#include <atomic>
#include <memory>

#include "troupe/step_container.hpp"

namespace troupe {

class MetadataCollector;

/// What the runs of one call share with its step.
struct StepState {
  StepContainer& container() { return supplied_container ? *supplied_container : own_container; }

  /// Raised when the step exits. Runs read it between kernels.
  std::atomic<bool> cancelled = false;
  /// Null unless metadata is being collected.
  std::shared_ptr<MetadataCollector> collector;
  std::shared_ptr<StepContainer> supplied_container;
  StepContainer own_container;
};

}  // namespace troupe
