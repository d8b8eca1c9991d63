#pragma once

#include <memory>
#include <mutex>

#include "troupe/step_container.hpp"

namespace troupe {

/// A context's start_step and end_step: one count for all threads, and one container.
class StepScopes {
 public:
  void start();
  void end();

  /// Both are null outside a step.
  std::shared_ptr<StepContainer> container() const;
  /// The same container, which is not emptied while a call holds this.
  std::shared_ptr<StepContainer> lease() const;

 private:
  mutable std::mutex mutex_;
  int depth_ = 0;
  std::shared_ptr<StepContainer> container_;
  std::shared_ptr<StepContainer> lease_;
};

}  // namespace troupe
