#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "troupe/tensor.hpp"

namespace troupe {

/// The result of a collective that a run has started, and goes on without. Any thread may use it.
class Pledge {
 public:
  using Taker = std::function<void(Tensor)>;

  void fulfil(Tensor value) {
    std::unique_lock lock(mutex_);
    if (!taker_) {
      value_ = std::move(value);
      return;
    }
    const Taker taker = std::exchange(taker_, {});
    lock.unlock();
    taker(std::move(value));
  }

  /// Nothing if it has yet to be fulfilled.
  std::optional<Tensor> try_take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(value_, {});
  }

  /// Calls `taker` as soon as it is fulfilled, which may be now.
  void take(Taker taker) {
    std::unique_lock lock(mutex_);
    if (!value_) {
      taker_ = std::move(taker);
      return;
    }
    Tensor value = *std::exchange(value_, {});
    lock.unlock();
    taker(std::move(value));
  }

 private:
  std::mutex mutex_;
  std::optional<Tensor> value_;
  Taker taker_;
};

}  // namespace troupe
