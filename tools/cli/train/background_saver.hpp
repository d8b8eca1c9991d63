#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <troupe/troupe.hpp>

namespace troupe::cli {

/// Writes saves in order on a thread of its own, while the steps go on. Its destructor finishes the
/// save that is being written, and drops the rest.
class BackgroundSaver {
 public:
  struct Failure {
    std::int64_t step = 0;
    /// Whether the job may go on without that save.
    bool is_optional = false;
    std::exception_ptr error;
  };

  /// `on_done` is called on that thread after each save, whether it has failed or not.
  BackgroundSaver(const SavedModel& model, std::function<void()> on_done);

  /// Each save that waits holds a copy of the variables, so only a few may.
  bool has_room() const;
  bool is_idle() const;
  void add(std::int64_t step, bool is_optional, std::function<void()> save);
  void wait_until_idle() const;
  bool has_failed() const;
  std::optional<Failure> take_failure();

 private:
  struct Entry {
    Failure place;
    std::function<void()> save;
  };

  void run(const std::stop_token& stop);

  std::size_t capacity_;
  std::function<void()> on_done_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  /// The first is being written.
  std::deque<Entry> queue_;
  std::deque<Failure> failures_;
  std::jthread thread_;
};

}  // namespace troupe::cli
