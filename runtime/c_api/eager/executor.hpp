#pragma once

#include <atomic>
#include <mutex>

#include "runtime/core/context_impl.hpp"
#include "tensorflow/c/eager/c_api_experimental.h"

namespace troupe::c_api {

/// A TFE_Executor belongs to no context, so it has a troupe::Executor in each that it is used with.
/// It also keeps a failure until that is cleared, while they forget one that they have reported.
class SharedExecutor {
 public:
  explicit SharedExecutor(Executor::Mode mode) : mode_(mode) {}
  /// Stands for a context's default executor.
  explicit SharedExecutor(const Executor& executor)
      : mode_(executor.mode()), executors_{executor} {}

  bool is_async() const { return mode_ == Executor::Mode::async; }
  Executor executor_in(const Context& context);

  /// Waits for the ops so far, and keeps their first failure.
  void wait();
  void throw_if_failed() const {
    if (has_failed_.load(std::memory_order_relaxed)) throw_failure();
  }
  /// Returns the failure that it has kept, and forgets that.
  Status take_failure();

 private:
  void throw_failure() const;

  const Executor::Mode mode_;
  std::atomic<bool> has_failed_ = false;
  mutable std::mutex mutex_;
  std::vector<Executor> executors_;
  Status failure_;
};

using SharedExecutorPtr = std::shared_ptr<SharedExecutor>;

}  // namespace troupe::c_api

struct TFE_Executor {
  troupe::c_api::SharedExecutorPtr shared;
};
