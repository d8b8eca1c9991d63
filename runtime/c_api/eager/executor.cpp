#include "runtime/c_api/eager/executor.hpp"

#include "runtime/c_api/core/status.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/executor_impl.hpp"

namespace troupe::c_api {

Executor SharedExecutor::executor_in(const Context& context) {
  const std::scoped_lock lock(mutex_);
  // Those of deleted contexts have exited.
  std::erase_if(executors_,
                [](const Executor& each) { return Access::impl(each).handle->has_exited(); });
  for (const Executor& each : executors_) {
    if (Access::impl(each).context == Access::context(context)) return each;
  }
  return executors_.emplace_back(context, mode_);
}

void SharedExecutor::wait() {
  if (!is_async()) return;
  std::unique_lock lock(mutex_);
  const std::vector<Executor> executors = executors_;
  lock.unlock();
  for (const Executor& executor : executors) {
    Status status = catch_status([&] { executor.sync(); });
    // Deleting a context has waited for its ops.
    if (status.ok() ||
        !catch_status([&] { Access::impl(executor).context->require_open(); }).ok()) {
      continue;
    }
    const std::scoped_lock failure_lock(mutex_);
    if (!has_failed_.exchange(true)) failure_ = std::move(status);
  }
}

Status SharedExecutor::take_failure() {
  const std::scoped_lock lock(mutex_);
  has_failed_ = false;
  return std::exchange(failure_, {});
}

void SharedExecutor::throw_failure() const {
  const std::scoped_lock lock(mutex_);
  if (!failure_.ok()) throw Error(failure_);
}

}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

TFE_Executor* TFE_NewExecutor(bool is_async, bool /*enable_streaming_enqueue*/,
                              int /*in_flight_nodes_limit*/) {
  return report_to(nullptr, [&] {
    return new TFE_Executor{
        std::make_shared<SharedExecutor>(is_async ? Executor::Mode::async : Executor::Mode::sync)};
  });
}

void TFE_DeleteExecutor(TFE_Executor* executor) {
  delete executor;
}

bool TFE_ExecutorIsAsync(TFE_Executor* executor) {
  return executor != nullptr && executor->shared->is_async();
}

void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor* executor, TF_Status* status) {
  report_to(status, [&] {
    require(executor != nullptr, "the executor is null");
    executor->shared->wait();
    executor->shared->throw_if_failed();
  });
}

void TFE_ExecutorClearError(TFE_Executor* executor) {
  if (executor == nullptr) return;
  report_to(nullptr, [&] {
    executor->shared->wait();
    executor->shared->take_failure();
  });
}
