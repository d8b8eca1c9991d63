#include "actors/coordination/job_coordinator.hpp"
#include "actors/links/link_failures.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"

namespace troupe {

JobCoordinator::Behavior JobCoordinator::behavior() {
  transfers_.own() = {{config_.term, 0, config_.first_step}, std::move(config_.first_variables)};
  for (const std::string& node : config_.nodes) add_worker(node).is_listed = true;
  update();
  return {
      [this](PacketArrived& arrived) { read(arrived.epoch, std::move(arrived.packet)); },
      [this](PermitSteps& request) {
        permitted_ = request.last;
        batches_.merge(request.batches);
        batches_.erase(batches_.begin(), batches_.upper_bound(applied_));
        if (phase_ == Phase::stepping) return step();
        update();
      },
      [this](HaltSteps) {
        permitted_ = std::min(permitted_, granted_);
        is_halting_ = true;
        evaluations_.fail_all(stopped_status());
        update();
      },
      [this](FetchSnapshot& request) {
        transfers_.add_fetch(std::move(request));
        update();
      },
      [this](EvaluateRows& request) {
        if (evaluations_.empty()) progress_at_ = now();
        evaluations_.add(std::move(request));
        update();
      },
      [this](const OfferNode& offer) {
        offer.accepted.set_status(catch_status([&] { add_worker(offer.address); }));
        update();
      },
      [this](const ListNodes& list) {
        list_workers(list.addresses);
        update();
      },
      [this](const EndJob& end) {
        dismiss_all(end.status);
        update();
      },
      [this](TrainerConnected& connected) { greet(std::move(connected)); },
      [this](const TrainerDeclined& declined) {
        if (JobWorker* worker = roster_.with_token(declined.token))
          on_refusal(*worker, declined.refused);
        update();
      },
      [this](const LinkLost& lost) {
        transfers_.on_link_lost(lost.epoch, lost.reason);
        update();
      },
      [this](const Timer& timer) {
        clear_alarm(timer);
        update();
      },
  };
}

void JobCoordinator::update() {
  if (phase_ == Phase::ended) return quit_when_dismissed();
  check_deadlines();
  connect_workers();
  if (phase_ == Phase::stepping) {
    serve_outsiders();
    step();
  }
  if (phase_ == Phase::sealing && !any_member(is_in<Stage::sealing>)) end_sealing();
  if (phase_ == Phase::syncing) sync();
  if (phase_ == Phase::stepping || roster_.members().empty()) announce_losses();
  answer_halt();
}

bool JobCoordinator::has_come(TimePoint due) {
  if (due <= now()) return true;
  if (due != TimePoint::max()) set_alarm(due);
  return false;
}

void JobCoordinator::check_deadlines() {
  has_come(transfers_.drop_overdue(now(), config_.timeout));
  for (JobWorker& worker : roster_.workers()) {
    if (has_come(worker.connection.due))
      lose(worker, {Code::deadline_exceeded, "it did not answer in time"});
  }
  // A step has a deadline of its own, whose error says more. Reading its rows has none.
  const bool is_busy = (phase_ == Phase::stepping && granted_ > applied_) || !evaluations_.empty();
  if (!is_busy || !has_come(progress_at_ + (3 * config_.timeout))) return;
  const Status late{Code::deadline_exceeded, "a worker has not read its rows in time"};
  evaluations_.fail_all(late);
  if (phase_ == Phase::stepping) seal(late);
}

void JobCoordinator::read(std::uint64_t token, Packet packet) {
  JobWorker* worker = roster_.with_token(token);
  if (worker == nullptr) {
    const bool was_fetching = transfers_.is_fetching();
    transfers_.receive(token, std::move(packet), applied_, now());
    if (transfers_.has_waiting_fetch() || transfers_.is_fetching() != was_fetching) update();
    return;
  }
  bool is_step = false;
  const Status status = catch_status([&] {
    job::Message message = job::from_packet(std::move(packet));
    is_step = std::holds_alternative<job::StepDone>(message);
    hear(*worker, message);
  });
  if (!status.ok()) lose(*worker, status, pause_after_refusal);
  if (!status.ok() || !is_step) return update();
  if (phase_ == Phase::stepping && results_.is_complete({config_.term, epoch_, applied_ + 1}))
    step();
}

void JobCoordinator::hear(JobWorker& worker, job::Message& message) {
  JobWorker::Connection& connection = worker.connection;
  std::visit(Overloaded{
                 [&](job::StepDone& done) {
                   if (connection.is_member) connection.version = done.version;
                   results_.add(std::move(done), worker);
                 },
                 [&](job::Report& report) { take_report(worker, report); },
                 [&](job::Failed& failed) { take_failure(worker, failed.reason); },
                 [&](job::Received& received) { end_transfer(worker, received); },
                 [&](job::CaughtUp& caught_up) {
                   if (JobWorker* receiver = transfers_.receiver_of(caught_up.token))
                     admit(*receiver);
                 },
                 [&](job::Evaluated& answer) {
                   progress_at_ = now();
                   evaluations_.complete(connection.token, std::move(answer));
                 },
                 [&](job::Leaving& leaving) {
                   if (leaving.stops_job) return config_.emit(StopRequested{});
                   connection.is_leaving = true;
                   wants_new_epoch_ = wants_new_epoch_ || connection.is_member;
                 },
                 [](auto&) { job::refuse_unexpected(); },
             },
             message);
}

void JobCoordinator::take_report(JobWorker& worker, const job::Report& report) {
  if (phase_ == Phase::ended) return;
  if (!is_in<Stage::sealing>(worker) && !is_in<Stage::loading>(worker)) job::refuse_unexpected();
  throw_if_failed(report.status);
  if (!report.has_module) {
    return ask(worker, Stage::loading, config_.load,
               std::max<TimePoint::duration>(config_.timeout, min_time_to_load));
  }
  worker.is_awaited = false;
  worker.lost_with_step = -1;
  JobWorker::Connection& connection = worker.connection;
  connection.stage = Stage::idle;
  connection.due = TimePoint::max();
  connection.version = report.version;
  connection.reads_rows = report.reads_rows && config_.batch_rows > 0;
}

void JobCoordinator::take_failure(const JobWorker& worker, const Status& reason) {
  if (!worker.connection.is_member) return;
  const std::string place = worker.address.empty() ? "" : worker.name() + ": ";
  const Status cause{reason.code, place + reason.message};
  if (phase_ == Phase::stepping) return seal(cause);
  if (phase_ == Phase::sealing && is_transient(cause_) && !is_transient(cause)) cause_ = cause;
}

void JobCoordinator::fail_job(const Status& reason) {
  announce_losses();
  if (failure_.ok()) config_.emit(JobFailed{failure_ = reason});
}

void JobCoordinator::dismiss_all(const Status& status) {
  phase_ = Phase::ended;
  ending_ = status;
  progress_at_ = now();
  for (const JobWorker& worker : roster_.workers()) {
    if (worker.connection.link) worker.tell(job::Dismiss{status});
  }
}

void JobCoordinator::quit_when_dismissed() {
  const auto is_linked = [](const JobWorker& it) { return it.connection.link != nullptr; };
  if (std::ranges::none_of(roster_.workers(), is_linked) ||
      has_come(progress_at_ + time_to_dismiss)) {
    quit({Code::cancelled, "the job has ended"});
  }
}

JobCoordinator::Summary JobCoordinator::summary() const {
  constexpr std::array phases{"syncing", "stepping", "sealing", "ended"};
  return {fmt::format("{} after step {}, {} members", phases.at(static_cast<int>(phase_)), applied_,
                      roster_.members().size()),
          batches_.size()};
}

void JobCoordinator::add_to_report(const ReportBuilderPtr& report) {
  for (const JobWorker* member : roster_.members()) {
    const JobWorker::Connection& connection = member->connection;
    const bool owes_step = granted_ > applied_ && connection.version.step <= applied_;
    if (is_in<Stage::sealing>(*member) || owes_step) {
      report->add_wait(id(), {member->name() + " has not answered",
                              now() - (owes_step ? progress_at_ : connection.asked_at)});
    }
  }
}

JobCoordinatorActor spawn_coordinator(const WorkerEnvPtr& env, JobConfig config) {
  return spawn_actor<JobCoordinator>(env, std::move(config));
}

}  // namespace troupe
