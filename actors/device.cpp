#include <deque>

#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "messages/tripwire.hpp"

namespace troupe {
namespace {

/// Grants runs out of a device's budget of threads, in the order of their requests. Runs whose
/// shares fit go side by side. The queue holds at most one request for each part of each step. If
/// the device fails for good, it exits with the cause.
class DeviceState final : public State<DeviceActor> {
 public:
  static constexpr const char* name = "troupe.device";

  DeviceState(Self self, ServicesPtr services, int threads, const Tripwire* failure)
      : State(self, std::move(services)), free_threads_(threads), failure_(failure) {}

  Behavior behavior() {
    if (failure_ != nullptr) {
      on_failure_.emplace(failure_->token(), [device = handle(), failure = failure_] {
        end_actor(device, failure->reason());
      });
    }
    return {
        [this](RequestRun& request) {
          // Runs side by side do more than a team does, whose threads wait for each other.
          const auto others = running_ + std::ssize(waiting_);
          request.may_run_solo = request.may_run_solo && 2 * others >= request.threads;
          if (request.may_run_solo) request.threads = 1;
          waiting_.push_back(std::move(request));
          grant_what_fits();
        },
        [this](const RunEnded& ended) {
          free_threads_ += ended.threads;
          --running_;
          grant_what_fits();
        },
    };
  }

 private:
  void grant_what_fits() {
    while (!waiting_.empty() && waiting_.front().threads <= free_threads_) {
      RequestRun request = std::move(waiting_.front());
      waiting_.pop_front();
      free_threads_ -= request.threads;
      ++running_;
      Grant grant(nullptr, [courier = courier(), device = handle(), threads = request.threads](
                               void*) { courier.send(device, RunEnded{threads}); });
      request.runner->post(
          [work = std::move(request.work), grant = std::move(grant),
           is_solo = request.may_run_solo]() mutable { work(std::move(grant), is_solo); });
    }
  }

  int free_threads_;
  int running_ = 0;
  const Tripwire* failure_;
  std::optional<StopCallback> on_failure_;
  std::deque<RequestRun> waiting_;
};

}  // namespace

DeviceActor spawn_device(caf::actor_system& system, ServicesPtr services, const Device& device) {
  return system.spawn<Hosted<DeviceState>>(std::move(services), device.threads(), device.failure());
}

}  // namespace troupe
