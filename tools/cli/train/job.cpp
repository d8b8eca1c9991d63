#include "train/job.hpp"

#include <fmt/core.h>

namespace troupe::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds poll_interval{50};

/// Whether a Fence has refused a write, for the sake of a later term.
bool is_fenced_off(const Error& error) {
  return error.code() == Code::aborted && error.status().message.find("term") != std::string::npos;
}

}  // namespace

void Job::Pause::request() {
  const std::scoped_lock lock(mutex_);
  source_.request_stop();
}

std::stop_token Job::Pause::renew() {
  const std::scoped_lock lock(mutex_);
  return (source_ = {}).get_token();
}

Job::Job(const TrainFlags& flags, const JobInputs& inputs, Checkpoints& checkpoints,
         Interruption& interruption, std::optional<Leadership> leadership)
    : flags_(&flags),
      inputs_(&inputs),
      checkpoints_(&checkpoints),
      interruption_(&interruption),
      leadership_(std::move(leadership)),
      schedule_(flags, inputs, checkpoints.first_position()),
      epochs_(flags, inputs.saved, checkpoints.first_position(), schedule_.last_step()),
      monitor_(inputs.evaluation
                   ? std::optional(Monitor(flags, inputs.saved, epochs_.compiled_metrics()))
                   : std::nullopt),
      trace_(flags.trace),
      workers_(leadership_ ? LocalWorkers() : LocalWorkers(flags)),
      saver_(inputs.saved,
             [this] {
               if (is_save_owed_ || saver_.has_failed()) pause_.request();
             }),
      trainer_(checkpoints.first_model(), trainer_options()) {
  if (!leadership_ || leadership_->election == nullptr) return;
  lease_.emplace(*leadership_, trainer_, [this] { pause_.request(); });
}

TrainerOptions Job::trainer_options() {
  const TrainFlags& flags = *flags_;
  const Position& first = checkpoints_->first_position();
  TrainerOptions options{
      .signature = flags.signature,
      .nodes = flags.connect.empty() ? workers_.addresses() : flags.connect,
      .listen = flags.listen,
      .insecure = flags.insecure,
      .device = flags.device,
      .min_members = flags.min_workers,
      .steps_done = first.step,
      .random_streams = first.random_streams,
      .seed = first.seed.value_or(0),
      .timeout = flags.timeout(),
      .environment = {.threads = flags.threads,
                      .tls_credentials = flags.tls,
                      .peer_timeout = Timeout(flags.peer_timeout_s)},
      .collects_metadata = trace_.is_wanted(),
      .batch = [this](std::int64_t step) { return schedule_.rows_of(step, 0, flags_->batch); },
      .on_step = [this](const TrainingStep& step) { on_step(step); },
      .on_event = [this](const TrainingEvent& event) { on_event(event); },
      .evaluation_signature = inputs_->evaluation ? std::string(evaluation_signature) : ""};
  if (!leadership_) {
    const bool is_open = !options.nodes.empty() && inputs_->can_be_shared;
    if (options.listen.empty() && is_open) options.listen = NodeOptions().listen;
    return options;
  }
  const auto& [placement, worker, election, term] = *leadership_;
  options.batch_rows = flags.batch;
  options.worker = &worker;
  options.term = term;
  // Under etcd, a process that resumes a finished job needs nobody, and nobody needs it.
  const bool is_over = election != nullptr && first.step >= schedule_.last_step();
  options.expected_members = is_over ? 0 : placement.size;
  options.knows_live_nodes = election != nullptr;
  options.nodes = election != nullptr ? election->members() : placement.nodes;
  if (election == nullptr && !options.nodes.empty())
    options.nodes.at(placement.rank) = worker.address();
  return options;
}

std::optional<Term> Job::term() const {
  if (!leadership_) return {};
  return Term{leadership_->placement.job, leadership_->term};
}

void Job::run() {
  const std::stop_callback on_signal(interruption_->token(), [this] { pause_.request(); });
  try {
    coordinate();
  } catch (const Error& error) {
    // A fence or a worker has told this process of a later term.
    const bool has_lost_lease = lease_ && lease_->role() == Role::follower;
    if (leadership_ && (has_lost_lease || trainer_.is_deposed() || is_fenced_off(error))) {
      throw Deposed(error.status().message);
    }
    end_job(error.status());
    throw;
  }
  end_job({});
}

void Job::end_job(const Status& status) {
  if (has_left_) return;
  // A process that does not fit the job, or cannot reach the others, does not speak for them.
  if (lease_ && reporter_ && status.code != Code::unavailable) {
    leadership_->election->announce_end(status);
  }
  trainer_.end_job(status);
}

void Job::coordinate() {
  if (!gather()) {
    has_left_ = lease_ && interruption_->is_termination();
    if (has_left_) return;
    throw Error(Code::cancelled, "interrupted while waiting for the job's workers");
  }
  open_outputs();
  trace_.write_after([this] { train(); });
  reporter_->end_progress();
  if (!is_finished()) return end_early();
  require_agreement();
  reporter_->finish(trainer_, epochs_.evaluation());
}

bool Job::gather() {
  while (true) {
    const std::stop_token stop = pause_.renew();
    await_lease();
    try {
      start_ = trainer_.gather(is_interrupted() ? interruption_->token() : stop);
      return true;
    } catch (const Error& error) {
      if (is_interrupted()) return false;
      if (error.code() != Code::cancelled || !stop.stop_requested()) throw;
    }
  }
}

void Job::open_outputs() {
  if (leadership_) {
    // A worker that has been without a coordinator may be in the middle of a save.
    for (const auto deadline = Clock::now() + flags_->timeout();;) {
      try {
        checkpoints_->open(term(), start_.is_takeover);
        break;
      } catch (const Error& error) {
        const bool is_locked = start_.is_takeover && error.code() == Code::failed_precondition;
        if (!is_locked || Clock::now() > deadline) throw;
        std::this_thread::sleep_for(poll_interval);
      }
    }
  }
  const bool keeps_best = inputs_->evaluation && !flags_->save.empty();
  if (keeps_best && BestSave::fits(*flags_, inputs_->saved)) {
    best_save_.emplace(
        *flags_,
        BestSave::Job{inputs_->saved, checkpoints_->first_position(),
                      inputs_->evaluation->rows.digests(), term(), start_.is_takeover},
        *monitor_);
  }
  // Only under etcd can two coordinators be alive, but any successor must find the log's end.
  const bool fences_log = lease_ || start_.is_takeover;
  reporter_.emplace(*flags_, start_, schedule_.last_step(), fences_log ? term() : std::nullopt);
  reporter_->start(trainer_, workers_);
  if (checkpoints_->lacks_room_to_repeat()) {
    reporter_->print(flags_->save + " has room for one save only, which comes at the end");
  }
  if (keeps_best && !best_save_)
    reporter_->print(flags_->save + " has no room to keep the best epoch too");
}

// Training

void Job::train() {
  try {
    trainer_.train_until(start_.step);
    while (!is_finished() && !is_interrupted()) take_turn();
  } catch (const Error&) {
    save_what_is_left();
    throw;
  }
  finish_saving();
}

/// Evaluates, or trains until there is something else to do.
void Job::take_turn() {
  const std::stop_token stop = pause_.renew();
  check_saves();
  await_lease();
  if (is_interrupted()) return;
  start_due_save();
  // Nothing restarts local workers, and without `--listen` nobody expects others.
  if (std::exchange(is_waiting_alone_, false) && flags_->listen.empty() &&
      workers_.have_all_ended()) {
    throw Error(Code::unavailable,
                fmt::format("every worker has left after step {}", trainer_.steps_done()));
  }
  if (is_evaluation_due()) return evaluate_epoch(stop);
  const std::int64_t done = trainer_.steps_done();
  const std::int64_t every = flags_->checkpoint_every;
  std::int64_t next = inputs_->evaluation ? epochs_.next_end(done) : schedule_.last_step();
  if (every > 0) next = std::min(next, ((done / every) + 1) * every);
  trainer_.train_until(next, stop);
  if (every > 0 && trainer_.steps_done() == next && next % every == 0) is_save_owed_ = true;
}

bool Job::is_interrupted() const {
  return interruption_->token().stop_requested() || trainer_.is_asked_to_stop();
}

bool Job::is_evaluation_due() const {
  return inputs_->evaluation && epochs_.is_due(trainer_.steps_done());
}

bool Job::is_finished() const {
  return has_stopped_early_ ||
         (trainer_.steps_done() >= schedule_.last_step() && !is_evaluation_due());
}

void Job::evaluate_epoch(const std::stop_token& stop) {
  const std::int64_t step = trainer_.steps_done();
  const EvaluationData& data = *inputs_->evaluation;
  MetricTotals totals;
  EvaluationRows evaluation{data.rows.rows(), flags_->batch};
  if (!leadership_) evaluation.read = std::bind_front(&EvaluationData::read, &data);
  evaluation.on_batch = [&](const NamedTensors& outputs, std::int64_t rows) {
    totals.add(outputs, rows);
  };
  try {
    trainer_.evaluate(evaluation, stop);
  } catch (const Error& error) {
    if (error.code() == Code::cancelled && stop.stop_requested()) return;
    throw;
  }
  EpochReport epoch = epochs_.end(step, totals);
  epoch.is_best = monitor_->update(epoch);
  if (epoch.is_best && best_save_) {
    // This save cannot be put off, so it waits for its turn if the disk is behind.
    if (!saver_.has_room()) saver_.wait_until_idle();
    saver_.add(step, false, [this, best = monitor_->best(), pending = trainer_.snapshot()] {
      TrainingState state = pending.get();
      // If the worker that had it is lost, a later step's variables are not the best.
      if (state.step == best.step)
        best_save_->write(best, state.variables, std::move(state.random_streams));
    });
  }
  if (!epoch.is_repeat || epoch.is_best || start_.is_takeover) reporter_->epoch(epoch);
  if (step < schedule_.last_step() && monitor_->is_out_of_patience(epochs_.completed(step))) {
    has_stopped_early_ = true;
    reporter_->log({"stopped", step, {}, monitor_->reason_to_stop()});
    reporter_->print("stopping early: " + monitor_->reason_to_stop());
  }
}

/// Without etcd, nobody can tell whether another process leads. So the job saves, and waits.
void Job::await_lease() {
  if (!lease_ || lease_->role() == Role::leader) return;
  const auto deadline = Clock::now() + flags_->timeout();
  const auto reason = [this] {
    const Status error = leadership_->election->standing().error;
    return error.ok() ? "etcd has not renewed the coordinator's lease" : error.message;
  };
  if (reporter_ && lease_->role() == Role::uncertain) {
    reporter_->log({"waiting", trainer_.steps_done(), trainer_.members(), reason()});
    reporter_->print(
        fmt::format("after step {}: {}; waiting for etcd", trainer_.steps_done(), reason()));
    if (is_unsaved() && !checkpoints_->lacks_room_to_repeat()) finish_saving();
  }
  while (lease_->role() == Role::uncertain && !is_interrupted()) {
    if (Clock::now() > deadline) {
      throw Error(Code::unavailable,
                  fmt::format("{}, after waiting for {:g} s", reason(), flags_->timeout_s));
    }
    std::this_thread::sleep_for(poll_interval);
  }
  if (lease_->role() == Role::follower) throw Deposed("its lease has ended");
}

/// Whether another process can go on, from its own state or from the save.
bool Job::has_successor() const {
  if (!lease_ || leadership_->election->members().size() == 1) return false;
  return trainer_.members().size() > 1 || flags_->resume;
}

void Job::end_early() {
  const std::int64_t done = trainer_.steps_done();
  has_left_ = interruption_->is_termination() && !trainer_.is_asked_to_stop() && has_successor();
  if (has_left_) return reporter_->print(fmt::format("after step {}: leaving the job", done));
  reporter_->log({"interrupted", done});
  if (flags_->save.empty() || done == 0) {
    throw Error(Code::cancelled,
                fmt::format("interrupted after step {}, with nothing saved", done));
  }
  reporter_->print(
      fmt::format("interrupted after step {}; --resume goes on from {}", done, flags_->save));
  require_agreement();
  reporter_->done(trainer_);
}

void Job::require_agreement() {
  try {
    if (trainer_.members().size() > 1) trainer_.require_agreement();
  } catch (const Error& error) {
    if (error.code() == Code::failed_precondition) {
      reporter_->log({"diverged", trainer_.steps_done(), {}, error.status().message});
    }
    throw;
  }
}

// Saving

bool Job::is_unsaved() const {
  return checkpoints_->is_unsaved(trainer_.steps_done());
}

void Job::start_due_save() {
  if (save_started_ == trainer_.steps_done() || !is_unsaved()) {
    is_save_owed_ = false;
  } else if (is_save_owed_ && saver_.has_room()) {
    is_save_owed_ = false;
    start_save(flags_->checkpoint_every == 0);
  } else if (checkpoints_->is_due() && saver_.is_idle()) {
    start_save(true);
  }
}

void Job::start_save(bool is_optional) {
  save_started_ = trainer_.steps_done();
  saver_.add(save_started_, is_optional, [this, pending = trainer_.snapshot()] {
    TrainingState state = pending.get();
    if (checkpoints_->save(state.step, state.variables, std::move(state.random_streams))) {
      reporter_->log({"saved", state.step});
    }
  });
}

/// A disk that fails for a while must not end a job whose state is good.
void Job::check_saves() {
  while (const std::optional<BackgroundSaver::Failure> failure = saver_.take_failure()) {
    try {
      std::rethrow_exception(failure->error);
    } catch (const Error& error) {
      // Then the values are at fault, the workers are gone, or another process saves.
      if (!failure->is_optional || error.code() == Code::invalid_argument ||
          error.code() == Code::unavailable || is_fenced_off(error)) {
        throw;
      }
      reporter_->print(fmt::format("after step {}: going on without a save: {}", failure->step,
                                   error.status().message));
    }
  }
}

void Job::finish_saving() {
  saver_.wait_until_idle();
  if (is_unsaved()) start_save(false);
  saver_.wait_until_idle();
  check_saves();
}

/// Saves the steps before a failure. The failure itself stays the error to report.
void Job::save_what_is_left() {
  try {
    if (!trainer_.is_deposed()) finish_saving();
  } catch (const Error& error) {
    if (is_unsaved() && !is_fenced_off(error))
      reporter_->print("while saving: " + error.status().message);
  }
}

// The trainer's listeners

void Job::on_step(const TrainingStep& step) {
  trace_.add(step.metadata);
  reporter_->step(step);
  count_towards_epoch(step);
  interruption_->notice_closed_pipe();
  if (checkpoints_->is_due() && saver_.is_idle()) pause_.request();
}

void Job::count_towards_epoch(const TrainingStep& step) {
  epochs_.add(step);
  if (!epochs_.is_due(step.number)) return;
  if (inputs_->evaluation) {
    // No coordinator goes past an epoch without evaluating it.
    if (step.number < start_.step) epochs_.end(step.number);
  } else if (!epochs_.compiled_metrics().is_empty()) {
    reporter_->epoch(epochs_.end(step.number));
  }
}

void Job::on_event(const TrainingEvent& event) {
  reporter_->log(event);
  if (lease_ && event.name != "lost") {
    lease_->set_waiting(event.name == "waiting" ? std::optional(event.nodes.size()) : std::nullopt);
  }
  // What happened while the job gathered is over by now.
  if (event.name == "waiting" && event.step < start_.step) return;
  if (event.name == "waiting") {
    // The wait may be long, and the last workers may be lost meanwhile.
    if (!checkpoints_->lacks_room_to_repeat()) is_save_owed_ = true;
    is_waiting_alone_ = event.nodes.empty() && !workers_.addresses().empty();
    pause_.request();
  }
  // Workers leave on the signal that has interrupted the job.
  if (!is_interrupted() && !(is_waiting_alone_ && flags_->listen.empty())) reporter_->print(event);
}

}  // namespace troupe::cli
