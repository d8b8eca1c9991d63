#include "runtime/c_api/eager/op.hpp"

struct TFE_CancellationManager {
  std::stop_source source;
  std::atomic<TFE_CancellationToken> next_token = 0;
  std::atomic<bool> is_cancelled = false;
  /// It is held while the callbacks run, which may call the manager.
  std::recursive_mutex cancelling;
  /// Guards the callbacks, and orders their changes with the request to stop.
  std::mutex mutex;
  std::map<TFE_CancellationToken, TFE_CancelCallback> callbacks;
};

using namespace troupe::c_api;

TFE_CancellationManager* TFE_NewCancellationManager() {
  return report_to(nullptr, [] { return new TFE_CancellationManager; });
}

void TFE_DeleteCancellationManager(TFE_CancellationManager* manager) {
  if (manager != nullptr && !manager->callbacks.empty())
    TFE_CancellationManagerStartCancel(manager);
  delete manager;
}

void TFE_CancellationManagerStartCancel(TFE_CancellationManager* manager) {
  if (manager == nullptr || manager->source.stop_requested()) return;
  const std::scoped_lock cancelling(manager->cancelling);
  std::unique_lock lock(manager->mutex);
  if (!manager->source.request_stop()) return;
  const auto callbacks = std::exchange(manager->callbacks, {});
  lock.unlock();
  for (const auto& [token, each] : callbacks) each.callback(each.context);
  manager->is_cancelled = true;
}

bool TFE_CancellationManagerIsCancelling(TFE_CancellationManager* manager) {
  return manager != nullptr && manager->source.stop_requested() && !manager->is_cancelled;
}

bool TFE_CancellationManagerIsCancelled(TFE_CancellationManager* manager) {
  return manager != nullptr && manager->is_cancelled;
}

TFE_CancellationToken TFE_CancellationManagerGetToken(TFE_CancellationManager* manager) {
  return manager != nullptr ? manager->next_token++ : -1;
}

bool TFE_CancellationManagerRegisterCallback(TFE_CancellationManager* manager,
                                             TFE_CancellationToken token,
                                             const TFE_CancelCallback* callback,
                                             const char* /*name*/) {
  if (manager == nullptr || callback == nullptr || callback->callback == nullptr) return false;
  return report_to(nullptr, [&] {
    const std::scoped_lock lock(manager->mutex);
    if (manager->source.stop_requested()) return false;
    manager->callbacks[token] = *callback;
    return true;
  });
}

bool TFE_CancellationManagerTryDeregisterCallback(TFE_CancellationManager* manager,
                                                  TFE_CancellationToken token) {
  if (manager == nullptr) return false;
  const std::scoped_lock lock(manager->mutex);
  manager->callbacks.erase(token);
  return !manager->source.stop_requested();
}

bool TFE_CancellationManagerDeregisterCallback(TFE_CancellationManager* manager,
                                               TFE_CancellationToken token) {
  if (manager == nullptr) return false;
  const std::scoped_lock after_callbacks(manager->cancelling);
  return TFE_CancellationManagerTryDeregisterCallback(manager, token);
}

void TFE_OpSetCancellationManager(TFE_Op* op, TFE_CancellationManager* manager, TF_Status* status) {
  report_to(status, [&] {
    non_null(op, "op").call.stop =
        manager != nullptr ? manager->source.get_token() : std::stop_token();
  });
}
