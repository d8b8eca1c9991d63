#include "devices/cuda/runtime/event_poller.hpp"

#include <condition_variable>
#include <list>
#include <mutex>

#include "messages/fail.hpp"

namespace troupe::cuda {
namespace {

constexpr std::chrono::microseconds watch_interval{20};

struct Watch {
  std::shared_ptr<const Event> event;
  std::function<void()> task;

  bool is_due() const {
    bool has_happened = true;
    attempt([&] { has_happened = event->has_happened(); });
    return has_happened;
  }
};

}  // namespace

struct Watcher::Watches {
  std::mutex mutex;
  std::condition_variable_any added;
  std::list<Watch> fresh;
};

Watcher::Watcher(int card)
    : watches_(std::make_shared<Watches>()),
      thread_([card, watches = watches_](const std::stop_token& stop) {
        serve(stop, card, *watches);
      }) {}

Watcher::~Watcher() {
  thread_.request_stop();
  if (thread_.get_id() == std::this_thread::get_id()) thread_.detach();
}

void Watcher::call_after(std::shared_ptr<const Event> event, std::function<void()> task) {
  const std::scoped_lock lock(watches_->mutex);
  watches_->fresh.push_back({std::move(event), std::move(task)});
  watches_->added.notify_one();
}

void Watcher::serve(const std::stop_token& stop, int card, Watches& watches) {
  cudaSetDevice(card);
  std::list<Watch> pending;
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(watches.mutex);
      if (pending.empty()) watches.added.wait(lock, stop, [&] { return !watches.fresh.empty(); });
      pending.splice(pending.end(), watches.fresh);
    }
    pending.remove_if([](const Watch& watch) {
      const bool is_due = watch.is_due();
      if (is_due) attempt(watch.task);
      return is_due;
    });
    if (!pending.empty()) std::this_thread::sleep_for(watch_interval);
  }
}

}  // namespace troupe::cuda
