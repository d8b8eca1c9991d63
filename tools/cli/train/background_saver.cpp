#include "train/background_saver.hpp"

namespace troupe::cli {
namespace {

/// One save is always allowed, and more while their copies fit in a modest size.
std::size_t capacity_for(const SavedModel& model) {
  constexpr std::size_t max_bytes = std::size_t{256} << 20;
  constexpr std::size_t max_saves = 32;
  std::size_t bytes = 1;
  for (const auto& [name, value] : model.variables()) bytes += value.byte_size();
  return std::min(1 + (max_bytes / bytes), max_saves);
}

}  // namespace

BackgroundSaver::BackgroundSaver(const SavedModel& model, std::function<void()> on_done)
    : capacity_(capacity_for(model)),
      on_done_(std::move(on_done)),
      thread_(std::bind_front(&BackgroundSaver::run, this)) {}

bool BackgroundSaver::has_room() const {
  const std::scoped_lock lock(mutex_);
  return queue_.size() < capacity_;
}

bool BackgroundSaver::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return queue_.empty();
}

void BackgroundSaver::add(std::int64_t step, bool is_optional, std::function<void()> save) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back({{step, is_optional}, std::move(save)});
  changed_.notify_all();
}

void BackgroundSaver::wait_until_idle() const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return queue_.empty(); });
}

bool BackgroundSaver::has_failed() const {
  const std::scoped_lock lock(mutex_);
  return !failures_.empty();
}

std::optional<BackgroundSaver::Failure> BackgroundSaver::take_failure() {
  const std::scoped_lock lock(mutex_);
  if (failures_.empty()) return {};
  Failure first = std::move(failures_.front());
  failures_.pop_front();
  return first;
}

void BackgroundSaver::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    Entry entry = std::move(queue_.front());
    lock.unlock();
    try {
      std::exchange(entry.save, {})();
    } catch (...) {
      entry.place.error = std::current_exception();
    }
    lock.lock();
    if (entry.place.error) failures_.push_back(std::move(entry.place));
    queue_.pop_front();
    changed_.notify_all();
    lock.unlock();
    on_done_();
    lock.lock();
  }
}

}  // namespace troupe::cli
