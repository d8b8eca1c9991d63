// How a coordinator finds, greets and loses its workers.
#include "actors/coordination/job_coordinator.hpp"
#include "actors/links/link_failures.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {

JobWorker& JobCoordinator::add_worker(const std::string& address) {
  const bool is_new = roster_.at_address(address) == nullptr;
  JobWorker& worker = roster_.add(address);
  worker.is_local = config_.local_node && address == config_.local_address;
  if (is_new) worker.is_awaited = !is_gathered_;
  return worker;
}

void JobCoordinator::list_workers(const std::vector<std::string>& addresses) {
  config_.has_live_nodes = true;
  for (JobWorker& worker : roster_.workers()) worker.is_listed = worker.is_local;
  for (const std::string& address : addresses) {
    // An address that is malformed, or one too many, must not end the job.
    catch_status([&] { add_worker(to_string(Address::parse(address))).is_listed = true; });
  }
}

void JobCoordinator::connect_workers() {
  for (const JobWorker* gone : std::exchange(to_forget_, {})) roster_.forget(*gone);
  for (JobWorker& worker : roster_.workers()) {
    if (!is_in<Stage::absent>(worker) || !has_come(worker.retry_at)) continue;
    // A worker that has been forgotten returns as another task, but must find the same trainer.
    TrainerTarget target{.name = worker.name(),
                         .request = {.job = config_.job + " " + worker.address,
                                     .identity = config_.identity,
                                     .term = config_.term,
                                     .token = random_token(),
                                     .is_local = worker.is_local},
                         .deadline = now() + config_.connect_timeout};
    if (worker.is_local) target.local_node = config_.local_node;
    if (!worker.is_local) target.address = Address::parse(worker.address);
    const std::uint64_t token = target.request.token;
    roster_.connect(worker, token,
                    adopt(spawn_remote_trainer(shared_env(), handle(), std::move(target))));
  }
}

void JobCoordinator::greet(TrainerConnected connected) {
  JobWorker* worker = roster_.with_token(connected.token);
  if (worker == nullptr) return;
  JobWorker::Connection& connection = worker->connection;
  connection.link = std::move(connected.link);
  connection.trainer = connected.opened.trainer;
  connection.links = connected.opened.advertised;
  if (connection.links.host.empty() && !worker->address.empty()) {
    connection.links = Address::parse(worker->address);
  }
  if (phase_ == Phase::ended) return worker->tell(job::Dismiss{ending_});
  ask(*worker, Stage::sealing, job::Seal{.repeats_results = true}, config_.timeout);
}

void JobCoordinator::ask(JobWorker& worker, Stage stage, job::Message order,
                         TimePoint::duration timeout) {
  worker.connection.stage = stage;
  worker.connection.asked_at = now();
  // A step that runs may take a second to be cancelled.
  set_alarm(worker.connection.due = now() + timeout + std::chrono::seconds(2));
  worker.tell(std::move(order));
}

void JobCoordinator::on_refusal(JobWorker& worker, const TrainerRefused& refused) {
  const Status reason{refused.reason.code,
                      fmt::format("{}: {}", worker.name(), refused.reason.message)};
  if (reason.code == Code::aborted) return quit(reason);
  // Workers that have trained are right, and otherwise nobody can tell who is.
  if (reason.code == Code::failed_precondition && !is_gathered_) {
    if (refused.has_state) fail_job(reason);
    disagreement_ = reason;
    dissenters_.insert(worker.address);
  }
  worker.lost_with_step = -1;
  lose(worker, refused.reason, std::chrono::seconds(1));
}

void JobCoordinator::on_down(const caf::actor_addr& source, const Status& reason) {
  for (JobWorker& worker : roster_.workers()) {
    if (worker.connection.actor != source) continue;
    const bool is_refused = is_in<Stage::connecting>(worker) && !is_transient(reason);
    lose(worker, reason, is_refused ? pause_after_refusal : TimePoint::duration());
    return update();
  }
}

void JobCoordinator::lose(JobWorker& worker, const Status& cause, TimePoint::duration pause) {
  const JobWorker::Connection connection = worker.connection;
  const bool was_attempt = connection.stage == Stage::connecting;
  const Status reason{cause.code,
                      fmt::format("{} {}: {}", was_attempt ? "cannot connect to" : "lost",
                                  worker.name(), cause.message)};
  end_actor(connection.actor, cause);
  transfers_.end(worker);
  evaluations_.take_back(connection.token);
  roster_.disconnect(worker);
  if (phase_ == Phase::ended) return;

  const bool was_in_job = connection.is_member && !connection.is_leaving;
  worker.is_awaited = was_in_job && pause == TimePoint::duration();
  worker.retry_at =
      now() + (worker.is_awaited ? pause : std::max<TimePoint::duration>(pause, retry_interval));
  set_alarm(worker.retry_at);
  if (connection.stage == Stage::dismissed) return;
  if (connection.version.exists())
    worker.lost_with_step = std::max(granted_, connection.version.step);
  if (is_refused_connection(cause)) worker.lost_with_step = -1;
  if (config_.needs_all_nodes && worker.is_listed && !is_ready_) fail_job(reason);
  if (!was_attempt || !is_transient(cause)) {
    last_loss_ = reason;
    losses_.emplace_back(worker.address, reason.message);
  }
  if (was_attempt && !worker.is_listed && worker.lost_with_step < applied_)
    to_forget_.push_back(&worker);
  if (!connection.is_member) return;
  has_lost_member_ = true;
  announce_members();
  if (phase_ == Phase::stepping) seal({});
}

}  // namespace troupe
