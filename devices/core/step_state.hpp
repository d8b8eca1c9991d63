#pragma once

#include <atomic>
#include <memory>

#include "troupe/step_container.hpp"

namespace troupe {

class MetadataCollector;

/// The state that all plan executions of one call share with its step.
struct StepState {
  StepContainer& container() { return supplied_container ? *supplied_container : own_container; }

  /// Set when the step exits. Executions check it between kernels.
  std::atomic<bool> cancelled = false;
  /// Null unless metadata is being collected.
  std::shared_ptr<MetadataCollector> collector;
  std::shared_ptr<StepContainer> supplied_container;
  StepContainer own_container;
};

}  // namespace troupe
