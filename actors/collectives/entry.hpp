#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "devices/ops/communication/collective.hpp"
#include "messages/call.hpp"

namespace troupe {

/// Where a member notes what a collective still waits for, shortly before its deadline. A step that
/// expires reads it, and so need not wait for anyone to name the cause.
class Holdup {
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

/// A collective, and whoever waits for it.
struct Entry {
  Collective request;
  Deadline deadline;
  /// The result is its one tensor.
  ReplyPtr reply;
  /// For merges and copies that are too long for a handler.
  std::shared_ptr<Runner> runner;
  /// Tells the entries of one step or caller from those of others.
  const void* owner = nullptr;
  std::shared_ptr<Holdup> holdup;
  /// What its result and its partial sums count against, if anything.
  MemoryBudget::Ptr budget;
};

}  // namespace troupe
