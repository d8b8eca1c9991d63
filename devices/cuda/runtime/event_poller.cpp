#include "devices/cuda/runtime/event_poller.hpp"

#include <condition_variable>
#include <list>
#include <mutex>

#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

constexpr std::chrono::microseconds watch_interval{20};

struct Watch {
  std::shared_ptr<const Event> event;
  std::function<void()> task;

  bool is_due() const {
    bool is_complete = true;
    catch_status([&] { is_complete = event->is_complete(); });
    return is_complete;
  }
};

}  // namespace

struct EventPoller::Watches {
  std::mutex mutex;
  std::condition_variable_any added;
  std::list<Watch> fresh;
};

EventPoller::EventPoller(int gpu)
    : watches_(std::make_shared<Watches>()),
      thread_(
          [gpu, watches = watches_](const std::stop_token& stop) { serve(stop, gpu, *watches); }) {}

EventPoller::~EventPoller() {
  thread_.request_stop();
  if (thread_.get_id() == std::this_thread::get_id()) thread_.detach();
}

void EventPoller::call_after(std::shared_ptr<const Event> event, std::function<void()> task) {
  const std::scoped_lock lock(watches_->mutex);
  watches_->fresh.push_back({std::move(event), std::move(task)});
  watches_->added.notify_one();
}

void EventPoller::serve(const std::stop_token& stop, int gpu, Watches& watches) {
  cudaSetDevice(gpu);
  std::list<Watch> pending;
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(watches.mutex);
      if (pending.empty()) watches.added.wait(lock, stop, [&] { return !watches.fresh.empty(); });
      pending.splice(pending.end(), watches.fresh);
    }
    pending.remove_if([](const Watch& watch) {
      const bool is_due = watch.is_due();
      if (is_due) catch_status(watch.task);
      return is_due;
    });
    if (!pending.empty()) std::this_thread::sleep_for(watch_interval);
  }
}

}  // namespace troupe::cuda
