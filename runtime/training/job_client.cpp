#include "runtime/training/job_client.hpp"

#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"
#include "runtime/core/call_options.hpp"

namespace troupe {

/// The coordinator's events, on their way to the application's thread.
class JobClient::EventQueue {
 public:
  /// Workers may come and go for ever while the application is busy elsewhere.
  static constexpr std::size_t max_events = 16384;

  void push(JobEvent event) {
    if (const auto* exit = std::get_if<CoordinatorExited>(&event)) exited_.set_status(exit->reason);
    std::unique_lock lock(mutex_);
    if (events_.size() >= max_events) {
      const auto oldest = std::ranges::find_if(events_, [](const JobEvent& each) {
        return std::holds_alternative<TrainingEvent>(each) ||
               std::holds_alternative<MembersChanged>(each);
      });
      if (oldest != events_.end()) events_.erase(oldest);
    }
    events_.push_back(std::move(event));
    const Promise<> arrived = std::exchange(arrived_, {});
    lock.unlock();
    arrived.set_status({});
  }

  std::deque<JobEvent> take_all() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(events_, {});
  }

  /// The coordinator keeps the deadlines of whatever the application waits for.
  void wait(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!events_.empty()) return;
    const Future<> arrived = (arrived_ = Promise<>::make()).future();
    lock.unlock();
    std::ignore = wait_for(arrived, {.stop = stop});
  }

  /// Fails with the coordinator's exit reason.
  Future<> exited() const { return exited_.future(); }

 private:
  std::mutex mutex_;
  std::deque<JobEvent> events_;
  Promise<> arrived_;
  Promise<> exited_ = Promise<>::make();
};

JobClient::JobClient(const LocalNode& node, JobConfig config, const TrainerOptions& options,
                     std::function<NamedTensors(std::int64_t)> batch)
    : batch_(std::move(batch)),
      on_step_(options.on_step),
      on_event_(options.on_event),
      events_(std::make_shared<EventQueue>()),
      needs_batches_(options.batch_rows == 0) {
  config.emit = [events = events_](JobEvent event) { events->push(std::move(event)); };
  coordinator_ = add_child(node.actor(), spawn_coordinator(node.env(), std::move(config)));
}

JobClient::~JobClient() {
  end_actor(coordinator_, {Code::cancelled, "its trainer has been destroyed"});
}

void JobClient::end_job(const Status& status) {
  constexpr std::chrono::seconds max_wait{5};
  send_inline(coordinator_, EndJob{status});
  std::ignore = wait_for(events_->exited(), {deadline_after(max_wait)});
}

Trainer::Start JobClient::gather(const std::stop_token& stop) {
  for (take_events(); !start_; take_events()) {
    throw_if_failed(failure_);
    if (stop.stop_requested()) throw Error(stopped_status());
    events_->wait(stop);
  }
  return *start_;
}

void JobClient::run_until(std::int64_t step, const std::stop_token& stop) {
  const bool was_asked_to_stop = is_asked_to_stop_;
  for (take_events(), tell_listeners(); steps_done_ < step; take_events(), tell_listeners()) {
    if (!batch_failure_.ok() && steps_done_ >= fed_ && failure_.ok()) failure_ = batch_failure_;
    if (!failure_.ok()) break;
    if (stop.stop_requested() || thrown_by_listener_ || is_asked_to_stop_ != was_asked_to_stop) {
      halt();
      break;
    }
    if (start_) permit(std::min(step, steps_done_ + max_steps_ahead));
    if (batch_failure_.ok() || steps_done_ < fed_) events_->wait(stop);
  }
  throw_if_failed(failure_);
  if (thrown_by_listener_) std::rethrow_exception(std::exchange(thrown_by_listener_, {}));
}

void JobClient::permit(std::int64_t last) {
  PermitSteps request{last};
  fed_ = std::max(fed_, steps_done_);
  while (needs_batches_ && fed_ < last && batch_failure_.ok()) {
    const Status status = catch_status([&] { request.batches[fed_ + 1] = batch_(fed_ + 1); });
    if (status.ok()) {
      ++fed_;
    } else {
      request.batches.erase(fed_ + 1);
      batch_failure_ = {status.code, fmt::format("step {}: {}", fed_ + 1, status.message)};
    }
  }
  if (!batch_failure_.ok()) request.last = std::min(last, fed_);
  if (std::exchange(permitted_, request.last) == request.last && request.batches.empty()) return;
  send_inline(coordinator_, std::move(request));
}

void JobClient::halt() {
  is_halting_ = true;
  send_inline(coordinator_, HaltSteps{});
  for (take_events(); is_halting_ && !events_->exited().is_ready(); take_events())
    events_->wait({});
  permitted_ = 0;
  tell_listeners();
}

Future<Snapshot> JobClient::fetch(std::optional<std::string> member, bool is_digest) const {
  const auto snapshot = Promise<Snapshot>::make();
  send_inline(coordinator_, FetchSnapshot{std::move(member), snapshot, is_digest});
  return snapshot.future();
}

void JobClient::catch_up() {
  take_events();
  tell_listeners();
}

Status JobClient::explain(const Status& failure) const {
  const Future<> exited = events_->exited();
  return exited.is_ready() ? exited.status() : failure;
}

void JobClient::take_events() {
  for (JobEvent& event : events_->take_all()) take(event);
}

void JobClient::take(JobEvent& event) {
  std::visit(Overloaded{
                 [&](TrainingStep& step) {
                   applied_ = step.number;
                   untold_.emplace_back(std::move(step));
                 },
                 [&](TrainingEvent& each) { untold_.emplace_back(std::move(each)); },
                 [&](const JobGathered& gathered) {
                   applied_ = steps_done_ = gathered.step;
                   is_takeover_ = gathered.is_takeover;
                 },
                 [&](JobReady) { start_ = {is_takeover_, applied_}; },
                 [&](MembersChanged& changed) {
                   members_ = std::move(changed.addresses);
                   if (!members_.empty()) needs_batches_ = changed.needs_batches;
                 },
                 [&](JobHalted) { is_halting_ = false; },
                 [&](StopRequested) { is_asked_to_stop_ = true; },
                 [&](const JobFailed& failed) { failure_ = failed.reason; },
                 [&](const CoordinatorExited& exit) {
                   if (failure_.ok()) failure_ = exit.reason;
                 },
             },
             event);
}

// What a listener throws is kept until no step is in flight.
void JobClient::tell_listeners() {
  for (; !untold_.empty(); untold_.pop_front()) {
    try {
      if (const auto* step = std::get_if<TrainingStep>(&untold_.front())) {
        steps_done_ = step->number;
        if (on_step_) on_step_(*step);
      } else if (on_event_) {
        on_event_(std::get<TrainingEvent>(untold_.front()));
      }
    } catch (...) {
      if (!thrown_by_listener_) thrown_by_listener_ = std::current_exception();
    }
  }
}

}  // namespace troupe
