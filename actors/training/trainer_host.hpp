#pragma once

#include <mutex>
#include <optional>

#include "messages/protocols/trainer.hpp"

namespace troupe {

/// What an application gives its own trainer, and learns of it. Any thread may use it.
class TrainerHost {
 public:
  struct Standing {
    bool has_coordinator = false;
    /// The latest term that the trainer has heard of.
    std::uint64_t term = 0;
    StateVersion version;
    /// Set when the trainer's part in the job is over.
    std::optional<Status> end;
  };

  Standing standing() const {
    const std::scoped_lock lock(mutex_);
    return standing_;
  }

  void update(bool has_coordinator, std::uint64_t term, const StateVersion& version) {
    const std::scoped_lock lock(mutex_);
    standing_ = {has_coordinator, term, version, std::move(standing_.end)};
  }

  /// The first status stays.
  void end(const Status& status) {
    const std::scoped_lock lock(mutex_);
    if (!standing_.end) standing_.end = status;
  }

  // These are set before the trainer starts.

  JobIdentity identity;
  /// Some rows of a step's batch. It may be null.
  std::function<TensorsByName(std::int64_t step, std::int64_t first, std::int64_t count)> rows;
  std::function<TensorsByName(std::int64_t first, std::int64_t count)> evaluation_rows;
  /// Calls those two. It is no compute thread, because they may wait for a disk.
  std::shared_ptr<Runner> reader;

 private:
  mutable std::mutex mutex_;
  Standing standing_;
};

}  // namespace troupe
