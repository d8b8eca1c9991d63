#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "devices/ops/communication/collective.hpp"
#include "messages/core/memory_budget.hpp"
#include "messages/support/future.hpp"
#include "messages/support/runner.hpp"

namespace troupe {

/// Where a member records what a collective still waits for, shortly before its deadline. A step
/// that expires reads it, and so can name the cause without asking anyone.
class StallReason {
 public:
  void set(std::string text) {
    const std::scoped_lock lock(mutex_);
    text_ = std::move(text);
  }

  std::string get() const {
    const std::scoped_lock lock(mutex_);
    return text_;
  }

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

/// A request for a collective, with what is needed to run it and to return its result.
struct CollectiveCall {
  Collective request;
  TimePoint deadline;
  Promise<Tensor> result;
  /// Runs the reductions and copies that are too long for a handler.
  std::shared_ptr<Runner> runner;
  /// The id of the call that the collective belongs to, by which it is cancelled.
  CallId owner = 0;
  std::shared_ptr<StallReason> stall_reason;
  /// What its result and its partial sums count against, if anything.
  MemoryBudget::Ptr budget;
};

}  // namespace troupe
