#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "troupe/status.hpp"

// The one way to hand over a result that is not there yet. All these classes are thread-safe.
namespace troupe {

/// What a promise shares with its futures.
class FutureState {
 public:
  using Callback = std::function<void(const Status&)>;

  bool is_ready() const { return is_ready_.load(std::memory_order_acquire); }
  /// Null after a success.
  const Status* failure() const { return failure_.get(); }

  /// Returns true to the first caller only, who must then call `complete`.
  bool claim() { return !is_claimed_.exchange(true); }
  void complete(Status status);

  /// Calls `callback` at once if the state is complete. `owner` identifies it for removal.
  void add_callback(Callback callback, const void* owner = nullptr);
  void remove_callback(const void* owner);

  void add_promise() { promises_.fetch_add(1, std::memory_order_relaxed); }
  void remove_promise();

 private:
  using Callbacks = std::vector<std::pair<const void*, Callback>>;

  std::atomic<bool> is_claimed_ = false;
  std::atomic<bool> is_ready_ = false;
  std::atomic<int> promises_ = 0;
  /// Kept apart, so that the state is small enough for malloc's fast path.
  std::unique_ptr<Status> failure_;
  std::mutex mutex_;
  Callbacks callbacks_;
};

template <class T>
struct ValueState : FutureState {
  T value{};
};

template <class T = std::monostate>
class Future;

/// A status that may still be pending. A default-constructed future has succeeded already, and
/// costs no allocation.
template <>
class Future<> {
 public:
  /// Calls a callback when the future becomes ready, unless the subscription has been destroyed.
  /// Destroying it does not wait for a callback that is running.
  class Subscription {
   public:
    Subscription(const Future& future, FutureState::Callback callback);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

   private:
    std::shared_ptr<FutureState> state_;
  };

  Future() = default;
  explicit Future(std::shared_ptr<FutureState> state) : state_(std::move(state)) {}

  bool is_ready() const { return !state_ || state_->is_ready(); }
  bool has_failed() const { return state_ && state_->is_ready() && state_->failure() != nullptr; }
  /// The future must be ready.
  const Status& status() const;
  /// Throws the future's error if it has failed, and does nothing while it is pending.
  void throw_if_failed() const {
    if (has_failed()) throw Error(status());
  }

  /// `callback` runs on the thread that sets the promise, or on this one if that has happened. It
  /// must neither wait nor throw.
  void then(FutureState::Callback callback) const;

 protected:
  std::shared_ptr<FutureState> state_;
};

/// A status and, on success, a value.
template <class T>
class Future : public Future<> {
 public:
  explicit Future(std::shared_ptr<ValueState<T>> state) : Future<>(std::move(state)) {}

  /// Moves the value out of a future that has succeeded.
  T take() const { return std::move(static_cast<ValueState<T>&>(*state_).value); }
};

/// Sets a future, once: later attempts are ignored. If its last copy is dropped unset, as in the
/// mailbox of an actor that has exited, the future fails with Cancelled, so no waiter is forgotten.
template <class T = std::monostate>
class Promise {
 public:
  /// An empty promise, which has no future. Setting it does nothing.
  Promise() = default;
  Promise(const Promise& other) : Promise(other.state_) {}
  Promise(Promise&& other) noexcept = default;
  Promise& operator=(Promise other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~Promise() {
    if (state_) state_->remove_promise();
  }

  static Promise make() { return Promise(std::make_shared<State>()); }
  /// Makes a promise that passes its result to `continuation(const Status&, T&)`.
  template <class Continuation>
  static Promise make(Continuation continuation) {
    Promise promise = make();
    promise.state_->add_callback(
        [state = promise.state_.get(), continuation = std::move(continuation)](
            const Status& status) mutable { continuation(status, state->value); });
    return promise;
  }

  explicit operator bool() const { return state_ != nullptr; }
  Future<T> future() const { return Future<T>(state_); }

  void set_value(T value) const {
    if (!state_ || !state_->claim()) return;
    state_->value = std::move(value);
    complete({});
  }
  void set_status(Status status) const {
    if (state_ && state_->claim()) complete(std::move(status));
  }

 private:
  using State = ValueState<T>;

  explicit Promise(std::shared_ptr<State> state) : state_(std::move(state)) {
    if (state_) state_->add_promise();
  }

  /// A callback may destroy this promise, so a copy keeps the state alive.
  void complete(Status status) const { std::shared_ptr(state_)->complete(std::move(status)); }

  std::shared_ptr<State> state_;
};

/// Succeeds when all `futures` have succeeded, and fails as soon as one of them fails.
Future<> when_all(std::span<const Future<>> futures);

}  // namespace troupe
