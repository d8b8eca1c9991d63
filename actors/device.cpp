#include <unistd.h>

#include <deque>
#include <fstream>

#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

std::size_t resident_bytes() {
  std::size_t mapped = 0;
  std::size_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

/// Grants runs out of a device's budget of threads, in the order of their requests. Runs whose
/// threads fit go side by side. The queue holds at most one request for each part of each step. If
/// the device fails for good, it exits with the cause.
class DeviceState final : public ActorState<DeviceActor> {
 public:
  static constexpr const char* name = "troupe.device";
  static constexpr std::chrono::hours longest_pause{1};

  DeviceState(Self self, WorkerEnvPtr env, const Device& device)
      : ActorState(self, std::move(env)),
        device_(&device),
        budget_(std::max(device.threads(), device.is_host() ? this->env().cpu_budget : 0)),
        free_threads_(budget_) {}

  Behavior behavior() {
    if (const Future<>* failure = device_->failure()) {
      on_failure_.emplace(*failure,
                          [device = handle()](const Status& reason) { end_actor(device, reason); });
    }
    return {
        [this](RequestRun& request) {
          std::erase_if(waiting_,
                        [](const Waiting& each) { return each.request.requester.has_failed(); });
          // Concurrent runs on one thread each give more throughput than threads that share every
          // kernel and wait for each other.
          const auto others = running_ + std::ssize(waiting_);
          const bool is_single_threaded = 2 * others >= request.threads;
          if (is_single_threaded) request.threads = 1;
          count_busy_time();
          waiting_.push_back({std::move(request), counted_at_, is_single_threaded});
          grant_what_fits();
        },
        [this](const RunEnded& ended) {
          count_busy_time();
          free_threads_ += ended.threads;
          --running_;
          grant_what_fits();
        },
        [this](const Timer& timer) {
          clear_alarm(timer);
          if (paused_until_) pause_until(*paused_until_);
        },
    };
  }

 private:
  struct Waiting {
    RequestRun request;
    TimePoint since;
    bool is_single_threaded;
  };

  int busy_threads() const { return budget_ - free_threads_; }

  /// Must come before any change to the free threads.
  void count_busy_time() {
    const TimePoint last = std::exchange(counted_at_, now());
    busy_ += (counted_at_ - last) * busy_threads();
  }

  void pause_until(TimePoint end) {
    count_busy_time();
    if (end > counted_at_) return set_alarm(paused_until_.emplace(end));
    paused_until_.reset();
    grant_what_fits();
  }

  void grant_what_fits() {
    if (paused_until_) return;
    while (!waiting_.empty() && waiting_.front().request.threads <= free_threads_) {
      RequestRun request = std::move(waiting_.front().request);
      const bool is_single_threaded = waiting_.front().is_single_threaded;
      waiting_.pop_front();
      free_threads_ -= request.threads;
      ++running_;
      Grant grant(nullptr, [device = handle(), threads = request.threads](void*) {
        send_inline(device, RunEnded{threads});
      });
      request.runner->post(
          [work = std::move(request.work), grant = std::move(grant), is_single_threaded]() mutable {
            work(std::move(grant), is_single_threaded);
          });
    }
  }

  Summary summary() const override {
    return {fmt::format("{}, {} of {} threads busy{}", short_name(*device_), busy_threads(),
                        budget_, paused_until_ ? ", paused" : ""),
            waiting_.size()};
  }

  void add_to_report(const ReportBuilderPtr& builder) override {
    count_busy_time();
    const std::size_t bytes = device_->is_host() ? resident_bytes() : device_->bytes_in_use();
    builder->edit([&](NodeReport& report) {
      report.devices.push_back({short_name(*device_), budget_, busy_, waiting_.size(), bytes});
    });
    if (waiting_.empty()) return;
    builder->add_wait(id(), {short_name(*device_) + " has not granted a run",
                             counted_at_ - waiting_.front().since,
                             paused_until_ ? "it is paused" : "its threads are busy"});
  }

  bool handle_admin(const ActorMessage& message) override {
    if (message.kind == ActorMessage::Kind::pause) {
      require(message.duration.count() > 0 && message.duration <= longest_pause,
              "a pause must be above 0 s, and an hour at most");
      pause_until(now() + message.duration);
    } else if (message.kind == ActorMessage::Kind::resume) {
      pause_until(now());
    } else {
      return false;
    }
    return true;
  }

  const Device* device_;
  int budget_;
  int free_threads_;
  int running_ = 0;
  std::optional<TimePoint> paused_until_;
  TimePoint::duration busy_{};
  TimePoint counted_at_;
  std::optional<Future<>::Subscription> on_failure_;
  std::deque<Waiting> waiting_;
};

}  // namespace

std::string short_name(const Device& device) {
  return fmt::format("{}:{}", device.name().type.value(), device.name().index.value());
}

DeviceActor spawn_device(const WorkerEnvPtr& env, const Device& device) {
  return spawn_actor<DeviceState>(env, std::cref(device));
}

}  // namespace troupe
