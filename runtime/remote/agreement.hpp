#pragma once

#include <mutex>
#include <vector>

#include "messages/call.hpp"

namespace troupe {

/// Lets all parts of a call commit, or none. Any thread may use it.
class Agreement {
 public:
  explicit Agreement(std::size_t parts) : is_prepared_(parts), unprepared_(parts) {}

  /// Notes that a part has computed, unless it has said so before. Once all have, their `commit`
  /// tasks run. It is empty for a part that has nothing to commit.
  void prepare(std::size_t part, Task commit) {
    std::unique_lock lock(mutex_);
    if (is_called_off_ || is_prepared_[part]) return;
    is_prepared_[part] = true;
    if (commit) commits_.push_back(std::move(commit));
    if (--unprepared_ > 0) return;
    const std::vector<Task> commits = std::exchange(commits_, {});
    lock.unlock();
    for (const Task& each : commits) each();
  }

  /// False if it is too late, because the parts are committing.
  bool call_off() {
    const std::scoped_lock lock(mutex_);
    return is_called_off_ = unprepared_ > 0;
  }

 private:
  std::mutex mutex_;
  std::vector<bool> is_prepared_;
  std::size_t unprepared_;
  std::vector<Task> commits_;
  bool is_called_off_ = false;
};

}  // namespace troupe
