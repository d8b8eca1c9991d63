#include "actors/coordination/evaluations.hpp"
#include "actors/coordination/job_config.hpp"
#include "actors/coordination/step_results.hpp"
#include "actors/coordination/transfers.hpp"
#include "actors/links/link_failures.hpp"
#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "actors/training/share.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {
namespace {

/// The coordinator of a training job. It decides who is a member, permits steps and reports them.
/// It holds nothing that the job needs, so another can take over from what the trainers know.
///
/// - stepping -> sealing: a member fails, or one wants to come or go. All end their epoch, and
///   report their versions.
/// - sealing -> syncing: those who are behind receive the greatest version.
/// - syncing -> stepping: all members have it, and there are enough of them.
///
/// A step counts as applied once every member has it. So any survivor has every applied step.
class JobCoordinator final : public ActorState<JobCoordinatorActor> {
 public:
  static constexpr const char* name = "troupe.coordinator";
  /// Members are permitted steps ahead, and so never wait for the coordinator. Of slow steps they
  /// get fewer, because a job that stops has to finish them.
  static constexpr std::int64_t quick_steps_ahead = 4;
  static constexpr std::int64_t slow_steps_ahead = 2;
  static constexpr std::chrono::milliseconds max_quick_step{250};
  /// Epochs in a row that may fail without a step applied or a member lost.
  static constexpr int max_failed_epochs = 3;
  static constexpr std::chrono::milliseconds retry_interval{200};
  /// How long a node is ignored that is reachable but cannot take part.
  static constexpr std::chrono::seconds pause_after_refusal{30};
  static constexpr std::chrono::seconds min_time_to_load{60};
  /// How long a coordinator that takes a job over waits for workers whose addresses it lacks.
  static constexpr std::chrono::seconds time_to_offer{2};
  static constexpr std::chrono::seconds time_to_dismiss{1};

  JobCoordinator(Self self, WorkerEnvPtr env, JobConfig config)
      : ActorState(self, std::move(env)), config_(std::move(config)) {}

  Behavior behavior() {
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

 private:
  enum class Phase { syncing, stepping, sealing, ended };
  using Stage = JobWorker::Stage;

  /// Does whatever is due. Only the messages of each step have a shorter way, through `step`.
  void update() {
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

  template <Stage stage>
  static bool is_in(const JobWorker& worker) {
    return worker.connection.stage == stage;
  }

  template <class Predicate>
  bool any_member(Predicate holds) const {
    return std::ranges::any_of(roster_.members(), [&](const JobWorker* it) { return holds(*it); });
  }

  /// Returns whether `due` has come, and otherwise makes sure of an update then.
  bool has_come(TimePoint due) {
    if (due <= now()) return true;
    if (due != TimePoint::max()) set_alarm(due);
    return false;
  }

  void check_deadlines() {
    has_come(transfers_.drop_overdue(now(), config_.timeout));
    for (JobWorker& worker : roster_.workers()) {
      if (has_come(worker.connection.due))
        lose(worker, {Code::deadline_exceeded, "it did not answer in time"});
    }
    // A step has a deadline of its own, whose error says more. Reading its rows has none.
    const bool is_busy =
        (phase_ == Phase::stepping && granted_ > applied_) || !evaluations_.empty();
    if (!is_busy || !has_come(progress_at_ + (3 * config_.timeout))) return;
    const Status late{Code::deadline_exceeded, "a worker has not read its rows in time"};
    evaluations_.fail_all(late);
    if (phase_ == Phase::stepping) seal(late);
  }

  // Connections

  JobWorker& add_worker(const std::string& address) {
    const bool is_new = roster_.at_address(address) == nullptr;
    JobWorker& worker = roster_.add(address);
    worker.is_local = config_.local_node && address == config_.local_address;
    if (is_new) worker.is_awaited = !is_gathered_;
    return worker;
  }

  void list_workers(const std::vector<std::string>& addresses) {
    config_.has_live_nodes = true;
    for (JobWorker& worker : roster_.workers()) worker.is_listed = worker.is_local;
    for (const std::string& address : addresses) {
      // An address that is malformed, or one too many, must not end the job.
      catch_status([&] { add_worker(to_string(Address::parse(address))).is_listed = true; });
    }
  }

  void connect_workers() {
    for (const JobWorker* gone : std::exchange(to_forget_, {})) roster_.forget(*gone);
    for (JobWorker& worker : roster_.workers()) {
      if (!is_in<Stage::absent>(worker) || !has_come(worker.retry_at)) continue;
      TrainerTarget target{.name = worker.name(),
                           .request = {.job = config_.job + " " + worker.task(),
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

  void greet(TrainerConnected connected) {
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

  /// Sends an order that is answered with a Report.
  void ask(JobWorker& worker, Stage stage, job::Message order, TimePoint::duration timeout) {
    worker.connection.stage = stage;
    worker.connection.asked_at = now();
    // A step that runs may take a second to be cancelled.
    set_alarm(worker.connection.due = now() + timeout + std::chrono::seconds(2));
    worker.tell(std::move(order));
  }

  void on_refusal(JobWorker& worker, const TrainerRefused& refused) {
    const Status reason{refused.reason.code,
                        fmt::format("{}: {}", worker.name(), refused.reason.message)};
    if (reason.code == Code::aborted) return quit(reason);
    // Workers that have trained are right, and otherwise nobody can tell who is.
    if (reason.code == Code::failed_precondition && !is_gathered_) {
      if (refused.has_state) fail_job(reason);
      disagreement_ = reason;
    }
    worker.lost_with_step = -1;
    lose(worker, refused.reason, std::chrono::seconds(1));
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    for (JobWorker& worker : roster_.workers()) {
      if (worker.connection.actor != source) continue;
      const bool is_refused = is_in<Stage::connecting>(worker) && !is_transient(reason);
      lose(worker, reason, is_refused ? pause_after_refusal : TimePoint::duration());
      return update();
    }
  }

  /// Ends the worker's connection. The next attempt comes after `pause`.
  void lose(JobWorker& worker, const Status& cause, TimePoint::duration pause = {}) {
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

  // Messages from trainers

  void read(std::uint64_t token, Packet packet) {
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

  void hear(JobWorker& worker, job::Message& message) {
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

  void take_report(JobWorker& worker, const job::Report& report) {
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

  /// Others may fail first, for the loss of the member that has the real cause.
  void take_failure(const JobWorker& worker, const Status& reason) {
    if (!worker.connection.is_member) return;
    const std::string place = worker.address.empty() ? "" : worker.name() + ": ";
    const Status cause{reason.code, place + reason.message};
    if (phase_ == Phase::stepping) return seal(cause);
    if (phase_ == Phase::sealing && is_transient(cause_) && !is_transient(cause)) cause_ = cause;
  }

  // Stepping

  void step() {
    while (results_.is_complete({config_.term, epoch_, applied_ + 1})) {
      steps_ahead_ = now() - progress_at_ < max_quick_step ? quick_steps_ahead : slow_steps_ahead;
      apply_next();
      // Only now is it clear that these members can train together.
      for (JobWorker* member : roster_.members()) member->connection.is_newcomer = false;
    }
    transfers_.answer_from_own();
    if (granted_ == applied_) {
      progress_at_ = evaluations_.empty() ? now() : progress_at_;
      if (wants_new_epoch_) return seal({});
      serve_application();
    }
    // The steps in flight end first, so that neither a newcomer nor a snapshot costs any work.
    if (!wants_new_epoch_ && !transfers_.has_waiting_fetch()) grant_steps();
    answer_halt();
  }

  /// The members must all have the last applied step, and no later one.
  void serve_application() {
    if (transfers_.has_waiting_fetch()) {
      std::vector<JobWorker*> holders = roster_.members();
      std::erase_if(holders, [](const JobWorker* it) { return it->connection.receiving != 0; });
      transfers_.start_fetches(holders, now());
      set_alarm(now() + config_.timeout);
    }
    evaluations_.dispatch(roster_.members());
  }

  void grant_steps() {
    while (granted_ < std::min(permitted_, applied_ + steps_ahead_)) {
      const auto batch = batches_.find(granted_ + 1);
      if (needs_batches_ && batch == batches_.end()) return;
      const std::int64_t rows =
          needs_batches_ ? batch->second.begin()->second.shape()[0] : config_.batch_rows;
      const job::Permit permit{++granted_, rows,
                               std::chrono::nanoseconds(now().time_since_epoch()).count()};
      const std::vector<JobWorker*>& members = roster_.members();
      for (int rank = 0; rank < std::ssize(members); ++rank) {
        job::Permit own = permit;
        if (!members[rank]->connection.reads_rows) {
          const Share share = share_of(rows, rank, std::ssize(members));
          for (const auto& [key, all] : batch->second)
            own.tensors[key] = all.rows(share.first, rows_fed(share));
        }
        members[rank]->tell(std::move(own));
      }
      set_alarm(progress_at_ + (3 * config_.timeout));
    }
  }

  void apply_next() {
    config_.emit(results_.take(++applied_));
    batches_.erase(applied_);
    if (transfers_.own() && transfers_.own()->version.step < applied_) transfers_.own().reset();
    failed_epochs_ = 0;
    progress_at_ = now();
    waiting_since_.reset();
  }

  void answer_halt() {
    if (is_halting_ && phase_ != Phase::sealing && granted_ <= applied_) {
      is_halting_ = false;
      config_.emit(JobHalted{});
    }
  }

  // Joining and leaving

  void serve_outsiders() {
    std::vector<JobWorker*> donors = roster_.members();
    for (JobWorker& worker : roster_.workers()) {
      if (!is_in<Stage::idle>(worker)) continue;
      if (worker.connection.is_leaving) {
        dismiss(worker);
      } else if (worker.is_idle() && !worker.connection.is_due_to_join) {
        start_transfer(worker, donors);
      }
    }
  }

  /// Takes a donor from the list, if one is free.
  void start_transfer(JobWorker& receiver, std::vector<JobWorker*>& donors) {
    if (!has_come(receiver.connection.next_transfer_at)) return;
    // A donor that has failed it once may be the one that it cannot reach.
    if (receiver.connection.failed_transfers % 2 == 1) std::ranges::reverse(donors);
    while (!donors.empty()) {
      JobWorker& donor = *donors.back();
      donors.pop_back();
      if (!transfers_.is_serving(donor)) return transfers_.start(donor, receiver);
    }
  }

  void end_transfer(JobWorker& worker, const job::Received& received) {
    JobWorker::Connection& connection = worker.connection;
    if (connection.receiving == 0) job::refuse_unexpected();
    transfers_.end(worker);
    connection.version = received.version;
    if (received.status.ok()) return admit(worker);
    connection.next_transfer_at = now() + retry_interval;
    if (++connection.failed_transfers < Transfers::max_attempts) return;
    fail(received.status.code, "it cannot receive the state: {}", received.status.message);
  }

  /// Has the next epoch include the worker, and wait for it if it is behind.
  void admit(JobWorker& worker) {
    JobWorker::Connection& connection = worker.connection;
    if (connection.is_member || connection.is_leaving) return;
    if (phase_ != Phase::syncing) {
      connection.is_due_to_join = wants_new_epoch_ = true;
      return;
    }
    connection.is_newcomer = epoch_ > 0;
    roster_.add_member(worker);
    has_unannounced_members_ = true;
  }

  void dismiss(JobWorker& worker) {
    worker.tell(job::Dismiss{});
    losses_.emplace_back(worker.address, worker.name() + " is shutting down");
    // Dropping the link now could drop that message, so the trainer is left to close it.
    worker.connection.stage = Stage::dismissed;
    set_alarm(worker.connection.due = now() + time_to_dismiss);
  }

  /// A member's loss is announced after the last step that it took part in.
  void announce_losses() {
    for (auto& [address, reason] : std::exchange(losses_, {})) {
      config_.emit(TrainingEvent{"lost", applied_, {std::move(address)}, std::move(reason)});
    }
  }

  void announce_members() {
    has_unannounced_members_ = false;
    config_.emit(roster_.membership());
  }

  // Sealing

  /// `cause` is OK unless a member has failed.
  void seal(const Status& cause) {
    phase_ = Phase::sealing;
    cause_ = cause;
    wants_new_epoch_ = false;
    for (JobWorker* member : roster_.members())
      ask(*member, Stage::sealing, job::Seal{}, config_.timeout);
    if (group_) end_actor(std::exchange(group_, {}), {Code::aborted, "its epoch has ended"});
    set_alarm(now());
  }

  void end_sealing() {
    phase_ = Phase::syncing;
    if (!has_lost_member_ && !cause_.ok()) classify_failure();
  }

  /// Deals with an epoch that has failed although every member is alive.
  void classify_failure() {
    const auto is_new = [](const JobWorker& it) { return it.connection.is_newcomer; };
    // A joiner that the others cannot reach, or that is short of memory, must not end the job.
    if (any_member(is_new) && any_member(std::not_fn(is_new))) {
      for (JobWorker* member : std::vector(roster_.members())) {
        if (is_new(*member)) lose(*member, cause_, pause_after_refusal);
      }
    } else if (!is_transient(cause_) || ++failed_epochs_ >= max_failed_epochs) {
      step_failure_ = cause_;
    }
  }

  // Syncing

  void sync() {
    granted_ = applied_;
    for (JobWorker* member : std::vector(roster_.members())) {
      if (!member->connection.is_leaving) continue;
      roster_.remove_member(*member);
      announce_members();
    }
    // The first to answer may not have the greatest version, and should not go on alone.
    const bool awaits_answers =
        roster_.members().empty() && std::ranges::any_of(roster_.workers(), &JobWorker::is_awaited);
    if (awaits_answers || (!is_gathered_ && !gather())) return;
    const std::optional<StateVersion> target = greatest_version();
    if (!target) return await_state();
    admit_outsiders(*target);
    if (has_unannounced_members_) announce_members();
    const bool are_synced = sync_members(*target);
    const bool is_safe = release_leavers(*target);
    if (!are_synced || !is_safe) return;

    while (applied_ < target->step) apply_next();
    granted_ = applied_;
    announce_losses();
    if (const Status cause = std::exchange(step_failure_, {}); !cause.ok()) {
      fail_job({cause.code, fmt::format("step {}: {}", applied_ + 1, cause.message)});
    }
    if (!std::exchange(is_ready_, true)) config_.emit(JobReady{});
    transfers_.answer_from_own();
    serve_application();
    if (roster_.members().empty())
      evaluations_.fail_all({Code::unavailable, "there is no worker to evaluate on"});
    if (permitted_ <= applied_ || !failure_.ok()) return;
    if (const std::string lack = shortage(); !lack.empty()) return await(lack);
    form_epoch();
  }

  /// Decides where the job stands, once the workers that can tell have answered.
  bool gather() {
    StateVersion greatest;
    int answers = 0;
    for (const JobWorker& worker : roster_.workers()) {
      if (!worker.is_idle()) continue;
      ++answers;
      greatest = std::max(greatest, worker.connection.version);
    }
    if (!greatest.exists() && !disagreement_.ok()) fail_job(disagreement_);
    if (!failure_.ok()) return false;
    const bool may_be_complete =
        answers >= config_.expected_members || (greatest.exists() && config_.has_live_nodes);
    if (!may_be_complete &&
        !has_come(started_ + (greatest.exists() ? time_to_offer : config_.timeout))) {
      if (has_come(started_ + time_to_offer) && announced_shortage_.empty()) {
        announce_shortage(
            fmt::format("{} of {} workers are there", answers, config_.expected_members));
      }
      return false;
    }
    if (greatest.step >= config_.first_step) transfers_.own().reset();
    // The last coordinator may not have reported the steps whose results the trainers have kept.
    const std::int64_t step = std::max(greatest.step, config_.first_step);
    const std::int64_t kept_from =
        step - greatest.step > 1 ? step + 1 : results_.first_step().value_or(step + 1);
    applied_ = granted_ = std::clamp(kept_from - 1, step - job::kept_results, step);
    config_.emit(JobGathered{applied_, greatest.epoch > 0});
    return is_gathered_ = true;
  }

  std::optional<StateVersion> greatest_version() const {
    std::optional<StateVersion> greatest;
    if (transfers_.own()) greatest = transfers_.own()->version;
    // A save that is ahead of all workers outranks them by its term.
    for (const JobWorker& worker : roster_.workers()) {
      const StateVersion& version = worker.connection.version;
      if (worker.is_idle() && version.step >= applied_) greatest = std::max(greatest, {version});
    }
    return greatest;
  }

  void admit_outsiders(const StateVersion& target) {
    for (JobWorker& worker : roster_.workers()) {
      // A member that was cut off with its coordinator is one step behind at most.
      const StateVersion& version = worker.connection.version;
      if (worker.is_idle() && version.exists() && version.step + 1 >= target.step) admit(worker);
    }
    // A job begins with all its workers. Later ones catch up while the members go on, if they can.
    const bool needs_more = (epoch_ == 0 && target.term == config_.term) || !shortage().empty();
    for (JobWorker& worker : roster_.workers()) {
      const bool is_due = std::exchange(worker.connection.is_due_to_join, false);
      if (is_in<Stage::idle>(worker) && (is_due || needs_more)) admit(worker);
    }
  }

  /// Returns whether all members have the target.
  bool sync_members(const StateVersion& target) {
    std::vector<JobWorker*> donors;
    for (JobWorker& worker : roster_.workers()) {
      if (worker.has(target)) donors.push_back(&worker);
    }
    const bool has_donors = !donors.empty();
    const bool has_own = transfers_.own() && transfers_.own()->version == target;
    bool are_synced = true;
    for (JobWorker* member : roster_.members()) {
      if (member->has(target)) continue;
      are_synced = false;
      if (member->connection.receiving == 0) {
        if (!has_own || (has_donors && member->connection.failed_transfers == 0)) {
          start_transfer(*member, donors);
        } else if (!transfers_.is_serving_own()) {
          transfers_.start_from_own(*member, now());
          set_alarm(now() + config_.timeout);
        }
      }
      if (member->connection.receiving != 0) transfers_.finish(*member, roster_);
    }
    return are_synced;
  }

  /// Dismisses those who are leaving, unless only they have the target. Returns false while so.
  bool release_leavers(const StateVersion& target) {
    const bool is_safe = (transfers_.own() && transfers_.own()->version == target) ||
                         any_member([&](const JobWorker& it) { return it.has(target); });
    for (JobWorker& worker : roster_.workers()) {
      if (!worker.connection.is_leaving || !worker.is_idle()) continue;
      if (is_safe && !transfers_.is_serving(worker) && !transfers_.is_fetched_from(worker)) {
        dismiss(worker);
      } else if (!is_safe && worker.has(target) && !transfers_.is_fetched_from(worker)) {
        if (!transfers_.has_waiting_fetch()) transfers_.add_fetch({});
        transfers_.start_fetches({&worker}, now());
        set_alarm(now() + config_.timeout);
      }
    }
    return is_safe;
  }

  /// Why the members cannot go on by themselves, if they cannot.
  std::string shortage() const {
    const std::size_t members = roster_.members().size();
    if (std::cmp_less(members, config_.min_members)) {
      return fmt::format("{} of at least {} members are there", members, config_.min_members);
    }
    std::size_t listed = 0;
    std::size_t reached = 0;
    for (const JobWorker& worker : roster_.workers()) {
      listed += worker.is_listed ? 1 : 0;
      reached += worker.is_listed && worker.connection.link ? 1 : 0;
    }
    // There is only one coordinator, so half of them are enough.
    if (!config_.has_live_nodes || 2 * reached >= listed) return {};
    return fmt::format("only {} of the {} workers that are alive can be reached", reached, listed);
  }

  void await(const std::string& lack) {
    announce_shortage(lack);
    if (!has_come(waiting_since_.emplace(waiting_since_.value_or(now())) + config_.timeout)) return;
    fail_job(
        {Code::unavailable, fmt::format("{}, after waiting for {:g} s", lack,
                                        std::chrono::duration<double>(config_.timeout).count())});
  }

  void await_state() {
    // One that is receiving has an older state at least, and will soon say which.
    if (any_member([](const JobWorker& it) { return it.connection.receiving != 0; })) return;
    const std::string lack =
        fmt::format("no member is left that has step {}: {}", applied_, last_loss_.message);
    const bool may_return = std::ranges::any_of(
        roster_.workers(), [&](const JobWorker& it) { return it.lost_with_step >= applied_; });
    if (may_return && !has_lost_state_) {
      if (announced_shortage_.empty()) announce_shortage(lack);
      if (!has_come(waiting_since_.emplace(waiting_since_.value_or(now())) + config_.timeout))
        return;
    }
    has_lost_state_ = true;
    fail_job({Code::unavailable, lack});
    transfers_.fail_waiting_fetches({Code::unavailable, lack});
    evaluations_.fail_all({Code::unavailable, lack});
  }

  void announce_shortage(const std::string& lack) {
    if (std::exchange(announced_shortage_, lack) == lack) return;
    announce_losses();
    config_.emit(TrainingEvent{"waiting", applied_, roster_.membership().addresses, lack});
  }

  void form_epoch() {
    const std::vector<JobWorker*>& members = roster_.members();
    const int size = static_cast<int>(members.size());
    ++epoch_;
    if (size > 1) group_ = adopt(spawn_open_group(shared_env(), training_group_key, size));
    for (int rank = 0; rank < size; ++rank) {
      JobWorker::Connection& connection = members[rank]->connection;
      connection.stage = Stage::stepping;
      connection.failed_transfers = 0;
      const JoinSpec spec{
          training_group_key, size, rank, {members[rank]->name(), connection.links}};
      if (group_) send(connection.trainer, JoinEpoch{connection.token, epoch_, {group_, spec}});
      members[rank]->tell(job::Begin{epoch_, rank, size,
                                     connection.reads_rows ? config_.batch_rows : 0,
                                     config_.collects_metadata});
    }
    phase_ = Phase::stepping;
    has_lost_member_ = wants_new_epoch_ = false;
    steps_ahead_ = slow_steps_ahead;
    results_.clear();
    announced_shortage_.clear();
    MembersChanged membership = roster_.membership();
    needs_batches_ = membership.needs_batches;
    config_.emit(membership);
    config_.emit(TrainingEvent{"formed", applied_, std::move(membership.addresses)});
    serve_outsiders();
    step();
  }

  // The end

  void fail_job(const Status& reason) {
    announce_losses();
    if (failure_.ok()) config_.emit(JobFailed{failure_ = reason});
  }

  void dismiss_all(const Status& status) {
    phase_ = Phase::ended;
    ending_ = status;
    progress_at_ = now();
    for (const JobWorker& worker : roster_.workers()) {
      if (worker.connection.link) worker.tell(job::Dismiss{status});
    }
  }

  void quit_when_dismissed() {
    const auto is_linked = [](const JobWorker& it) { return it.connection.link != nullptr; };
    if (std::ranges::none_of(roster_.workers(), is_linked) ||
        has_come(progress_at_ + time_to_dismiss)) {
      quit({Code::cancelled, "the job has ended"});
    }
  }

  void on_exit(const Status& reason) override { config_.emit(CoordinatorExited{reason}); }

  Summary summary() const override {
    constexpr std::array phases{"syncing", "stepping", "sealing", "ended"};
    return {fmt::format("{} after step {}, {} members", phases.at(static_cast<int>(phase_)),
                        applied_, roster_.members().size()),
            batches_.size()};
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    for (const JobWorker* member : roster_.members()) {
      const JobWorker::Connection& connection = member->connection;
      const bool owes_step = granted_ > applied_ && connection.version.step <= applied_;
      if (is_in<Stage::sealing>(*member) || owes_step) {
        report->add_wait(id(), {member->name() + " has not answered",
                                now() - (owes_step ? progress_at_ : connection.asked_at)});
      }
    }
  }

  JobConfig config_;
  TimePoint started_ = now();
  Phase phase_ = Phase::syncing;
  Roster roster_;
  /// Workers are forgotten only between two passes over the roster.
  std::vector<const JobWorker*> to_forget_;
  bool has_unannounced_members_ = false;
  bool is_gathered_ = false;
  bool is_ready_ = false;

  /// The last step that all members have, that they may take, and that the application allows.
  std::int64_t applied_ = 0;
  std::int64_t granted_ = 0;
  std::int64_t permitted_ = 0;
  std::int64_t steps_ahead_ = slow_steps_ahead;
  TimePoint progress_at_;
  bool is_halting_ = false;
  /// A step's batch is kept until the step is applied, because it may be taken again.
  std::map<std::int64_t, TensorsByName> batches_;
  bool needs_batches_ = false;
  StepResults results_;
  Evaluations evaluations_;
  Transfers transfers_{[this](const JobWorker& worker, std::uint64_t token) {
    return worker.is_local ? env().local_links->open(token, link_events(token))
                           : env().transport->connect(Address::parse(worker.address), token,
                                                      link_events(token));
  }};

  std::uint64_t epoch_ = 0;
  GroupActor group_;
  bool wants_new_epoch_ = false;
  /// Why the epoch has ended, if a member has failed.
  Status cause_;
  bool has_lost_member_ = false;
  int failed_epochs_ = 0;
  /// Ends the job once the steps before it have been applied.
  Status step_failure_;

  /// The addresses of lost workers, with the reasons.
  std::vector<std::pair<std::string, std::string>> losses_;
  Status last_loss_;
  /// A worker's refusal to take part, because its job differs.
  Status disagreement_;
  std::optional<TimePoint> waiting_since_;
  std::string announced_shortage_;
  bool has_lost_state_ = false;
  Status failure_;
  Status ending_;
};

}  // namespace

JobCoordinatorActor spawn_coordinator(const WorkerEnvPtr& env, JobConfig config) {
  return spawn_actor<JobCoordinator>(env, std::move(config));
}

}  // namespace troupe
