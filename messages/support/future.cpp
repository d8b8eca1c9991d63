#include "messages/support/future.hpp"

#include <algorithm>

namespace troupe {
namespace {

const Status& or_success(const Status* failure) {
  static const Status success;
  return failure != nullptr ? *failure : success;
}

}  // namespace

void FutureState::complete(Status status) {
  if (!status.ok()) failure_ = std::make_unique<Status>(std::move(status));
  std::unique_lock lock(mutex_);
  is_ready_.store(true, std::memory_order_release);
  lock.unlock();
  // No other thread touches the callbacks of a state that is ready.
  for (const auto& [owner, callback] : callbacks_) callback(or_success(failure()));
  callbacks_.clear();
}

void FutureState::add_callback(Callback callback, const void* owner) {
  std::unique_lock lock(mutex_);
  if (!is_ready()) return void(callbacks_.emplace_back(owner, std::move(callback)));
  lock.unlock();
  callback(or_success(failure()));
}

void FutureState::remove_callback(const void* owner) {
  // The callback is destroyed after the lock has been released.
  Callback removed;
  const std::scoped_lock lock(mutex_);
  if (is_ready()) return;
  const auto found = std::ranges::find(callbacks_, owner, &Callbacks::value_type::first);
  removed = std::move(found->second);
  callbacks_.erase(found);
}

void FutureState::remove_promise() {
  // The count no longer matters once the promise is set, and skipping it saves two atomic writes.
  if (is_claimed_.load(std::memory_order_relaxed)) return;
  if (promises_.fetch_sub(1, std::memory_order_acq_rel) == 1 && claim()) {
    complete({Code::cancelled, "the session has ended"});
  }
}

Future<>::Subscription::Subscription(const Future& future, FutureState::Callback callback)
    : state_(future.state_) {
  if (state_) {
    state_->add_callback(std::move(callback), this);
  } else {
    callback({});
  }
}

Future<>::Subscription::~Subscription() {
  if (state_) state_->remove_callback(this);
}

const Status& Future<>::status() const {
  return or_success(state_ ? state_->failure() : nullptr);
}

void Future<>::then(FutureState::Callback callback) const {
  if (!state_) return callback({});
  state_->add_callback(std::move(callback));
}

Future<> when_all(std::span<const Future<>> futures) {
  if (futures.empty()) return {};
  const auto all = Promise<>::make();
  const auto pending = std::make_shared<std::atomic<std::size_t>>(futures.size());
  for (const Future<>& future : futures) {
    future.then([all, pending](const Status& status) {
      if (!status.ok() || --*pending == 0) all.set_status(status);
    });
  }
  return all.future();
}

}  // namespace troupe
