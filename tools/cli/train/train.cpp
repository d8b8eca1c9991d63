#include <fmt/core.h>

#include <iostream>

#include "support/output_paths.hpp"
#include "support/specs.hpp"
#include "support/trace_file.hpp"
#include "train/best_save.hpp"
#include "train/checkpoints.hpp"
#include "train/evaluation.hpp"
#include "train/interruption.hpp"
#include "train/log.hpp"
#include "train/progress.hpp"

namespace troupe::cli {
namespace {

constexpr std::string_view export_hint =
    "export_training.py, in Troupe's tools/ or share/troupe/, exports a training step from any "
    "Keras model";

const Signature& runnable(const SavedModel& saved, std::string_view name) {
  const Signature* signature = nullptr;
  try {
    signature = &saved.signature(name);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}; {}", error.status().message, export_hint));
  }
  if (!signature->status.ok()) throw Error(signature->status);
  return *signature;
}

bool has_collectives(const Signature& signature) {
  return std::ranges::count(signature.ops, "CollectiveReduceV2") > 0;
}

const Signature& training_signature(const SavedModel& saved, const TrainFlags& flags) {
  const Signature& signature = runnable(saved, flags.signature);
  const std::int64_t workers = flags.connect.empty() ? flags.workers : std::ssize(flags.connect);
  const auto refuse = [](const std::string& why) { throw Error(Code::invalid_argument, why); };
  if (!is_stateful(signature)) {
    refuse(fmt::format("signature '{}' changes no variable; {}", signature.name, export_hint));
  }
  if ((workers > 1 || flags.min_workers > 1) && !has_collectives(signature)) {
    refuse(fmt::format("signature '{}' has no collective, so it trains on one worker only",
                       signature.name));
  }
  if (flags.batch < workers) {
    refuse(fmt::format("a batch of {} cannot be cut among {} workers", flags.batch, workers));
  }
  if (workers == 0 && flags.listen.empty()) refuse("a job without workers needs --listen");
  return signature;
}

std::optional<EvaluationData> evaluation_data(const SavedModel& saved, const TrainFlags& flags) {
  if (flags.eval.empty()) return {};
  return EvaluationData(flags, runnable(saved, evaluation_signature));
}

std::int64_t last_step(const TrainFlags& flags, const Position& first) {
  if (flags.steps > 0) return flags.steps;
  const std::int64_t rows_left = Shape{flags.epochs, first.rows}.elements() - first.rows_taken;
  return first.step + ((std::max<std::int64_t>(rows_left, 0) + flags.batch - 1) / flags.batch);
}

void print(std::string_view label, const Metrics& metrics) {
  // Backwards by name, which ends with the accuracy.
  for (auto entry = metrics.rbegin(); entry != metrics.rend(); ++entry) {
    std::cout << fmt::format("{} {}: {:.4f}\n", label, entry->first, entry->second);
  }
}

class Job {
 public:
  explicit Job(const TrainFlags& flags)
      : flags_(&flags),
        saved_(flags.model, flags.tags),
        weights_(SampleWeights::for_training(flags, training_signature(saved_, flags))),
        data_(flags.data, weights_.data_signature()),
        eval_data_(evaluation_data(saved_, flags)),
        checkpoints_(flags, saved_, data_),
        first_(checkpoints_.first_position()),
        last_step_(last_step(flags, first_)),
        order_(first_.order()),
        epochs_(flags, saved_, first_, last_step_),
        monitor_(eval_data_ ? std::optional(Monitor(flags, saved_, epochs_.compiled_metrics()))
                            : std::nullopt),
        best_save_(open_best_save()),
        trace_(flags.trace),
        workers_(flags),
        trainer_(checkpoints_.first_model(), trainer_options()),
        log_(flags.log, flags.resume),
        progress_(first_.step, last_step_, flags.batch,
                  std::ranges::count(flags.data, "images", &Binding::key) > 0 ? "images" : "rows") {
  }

  void run() {
    if (eval_data_) eval_data_->rows.require_classes_of(data_);
    log_.start(trainer_, workers_);
    if (!trainer_.address().empty()) {
      std::cout << "listening on " << trainer_.address() << '\n' << std::flush;
    }
    if (checkpoints_.lacks_room_to_repeat()) {
      progress_.print_to_stderr(flags_->save +
                                " has room for one save only, which comes at the end");
    }
    if (eval_data_ && !flags_->save.empty() && !best_save_) {
      progress_.print_to_stderr(flags_->save + " has no room to keep the best epoch too");
    }
    trace_.write_after([this] { train(); });
    progress_.end_line();
    if (!is_finished()) return end_early();
    require_agreement();
    if (eval_data_) log_.evaluation(epochs_.evaluation());
    log_.done(trainer_);
    print("train", outputs_);
    print("test", epochs_.evaluation());
  }

 private:
  std::optional<BestSave> open_best_save() {
    if (!eval_data_ || flags_->save.empty() || !BestSave::fits(*flags_, saved_)) return {};
    return std::optional<BestSave>(std::in_place, *flags_,
                                   BestSave::Job{saved_, first_, eval_data_->rows.digests()},
                                   *monitor_);
  }

  TrainerOptions trainer_options() {
    const TrainFlags& flags = *flags_;
    const std::vector<std::string>& nodes =
        flags.connect.empty() ? workers_.addresses() : flags.connect;
    const bool is_open = !nodes.empty() && has_collectives(saved_.signature(flags.signature));
    return {
        .signature = flags.signature,
        .nodes = nodes,
        .listen = flags.listen.empty() && is_open ? NodeOptions().listen : flags.listen,
        .insecure = flags.insecure,
        .device = flags.device,
        .min_members = flags.min_workers,
        .steps_done = first_.step,
        .random_streams = first_.random_streams,
        .seed = first_.seed.value_or(0),
        .timeout = flags.timeout(),
        .environment = {.threads = flags.threads,
                        .tls_credentials = flags.tls,
                        .peer_timeout = Timeout(flags.peer_timeout_s)},
        .collects_metadata = trace_.is_wanted(),
        .batch = [this](std::int64_t step) { return rows_of(step); },
        .on_step = [this](const TrainingStep& step) { report(step); },
        .on_event = [this](const TrainingEvent& event) { report(event); },
    };
  }

  NamedTensors rows_of(std::int64_t step) const {
    const std::int64_t position = first_.rows_taken + ((step - first_.step - 1) * flags_->batch);
    return weights_.added_to(data_.gather(order_.rows_at(position, flags_->batch)));
  }

  void train() {
    const std::int64_t every = flags_->checkpoint_every > 0 ? flags_->checkpoint_every : last_step_;
    while (!is_finished() && !is_interrupted()) {
      const std::int64_t next = std::min((trainer_.steps_done() / every + 1) * every, last_step_);
      try {
        if (is_evaluation_due()) {
          evaluate_epoch();
          continue;
        }
        train_until(eval_data_ ? std::min(next, epochs_.next_end(trainer_.steps_done())) : next);
      } catch (const std::exception&) {
        save_what_is_left();
        throw;
      }
      if (trainer_.steps_done() == next || is_interrupted() || has_lost_all_workers()) {
        save();
      } else if (pause_.stop_requested()) {
        try_periodic_save();
      }
      if (has_lost_all_workers() && !is_interrupted()) {
        throw Error(Code::unavailable,
                    fmt::format("every worker has left after step {}", trainer_.steps_done()));
      }
    }
    // The job may have stopped early, or been interrupted while it evaluated.
    save();
  }

  bool is_evaluation_due() const { return eval_data_ && epochs_.is_due(trainer_.steps_done()); }

  bool is_finished() const {
    return has_stopped_early_ || (trainer_.steps_done() >= last_step_ && !is_evaluation_due());
  }

  void evaluate_epoch() {
    const std::int64_t step = trainer_.steps_done();
    const NamedTensors variables = trainer_.variables();
    MetricTotals totals;
    try {
      totals = evaluate(*flags_, saved_.with_variables(variables), *eval_data_, trainer_.members(),
                        interruption_.token());
    } catch (const Error&) {
      if (is_interrupted()) return;
      throw;
    }
    EpochReport epoch = epochs_.end(step, totals);
    epoch.is_best = monitor_->update(epoch);
    if (epoch.is_best && best_save_) {
      best_save_->write(monitor_->best(), variables, trainer_.random_streams());
    }
    if (!epoch.is_repeat || epoch.is_best) report(epoch);
    if (step < last_step_ && monitor_->is_out_of_patience(epochs_.completed(step))) {
      has_stopped_early_ = true;
      log_.event({"stopped", step, {}, monitor_->reason_to_stop()}, progress_.elapsed_s());
      progress_.print_to_stderr("stopping early: " + monitor_->reason_to_stop());
    }
  }

  /// Returns earlier if the job is interrupted, or should save.
  void train_until(std::int64_t step) {
    pause_ = {};
    const std::stop_callback on_signal(interruption_.token(), [this] { pause_.request_stop(); });
    trainer_.train_until(step, pause_.get_token());
  }

  bool is_interrupted() const { return interruption_.token().stop_requested(); }

  /// Nothing restarts local workers, and without `--listen` nobody expects others.
  bool has_lost_all_workers() const {
    return !workers_.addresses().empty() && flags_->listen.empty() && trainer_.members().empty();
  }

  void save() {
    if (!checkpoints_.is_unsaved(trainer_.steps_done())) return;
    const NamedTensors variables = trainer_.variables();
    if (!checkpoints_.save(trainer_.steps_done(), variables, trainer_.random_streams())) return;
    log_.event({"saved", trainer_.steps_done()}, progress_.elapsed_s());
  }

  /// A disk that fails for a while must not end a job whose state is good.
  void try_periodic_save() {
    try {
      save();
    } catch (const Error& error) {
      // Then the values are at fault, or the workers are gone.
      if (error.code() == Code::invalid_argument || error.code() == Code::unavailable) throw;
      progress_.print_to_stderr(fmt::format("after step {}: going on without a save: {}",
                                            trainer_.steps_done(), error.status().message));
    }
  }

  /// Saves the steps before a failure. The failure itself stays the error to report.
  void save_what_is_left() {
    try {
      save();
    } catch (const Error& error) {
      if (checkpoints_.is_unsaved(trainer_.steps_done())) {
        progress_.print_to_stderr("while saving: " + error.status().message);
      }
    }
  }

  void end_early() {
    const std::int64_t done = trainer_.steps_done();
    log_.event({"interrupted", done}, progress_.elapsed_s());
    if (flags_->save.empty() || done == 0) {
      throw Error(Code::cancelled,
                  fmt::format("interrupted after step {}, with nothing saved", done));
    }
    progress_.print_to_stderr(
        fmt::format("interrupted after step {}; --resume goes on from {}", done, flags_->save));
    require_agreement();
    log_.done(trainer_);
  }

  void require_agreement() {
    try {
      if (trainer_.members().size() > 1) trainer_.require_agreement();
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) throw;
      log_.event({"diverged", trainer_.steps_done(), {}, error.status().message},
                 progress_.elapsed_s());
      throw;
    }
  }

  void report(const TrainingStep& step) {
    trace_.add(step.metadata);
    MetricMeans means;
    for (const auto& [rows, outputs] : step.shares) {
      if (!outputs.empty()) means.add(outputs, rows);
    }
    outputs_ = means.means();
    log_.step(step, progress_.elapsed_s(), outputs_);
    progress_.show(step.number, outputs_);
    epochs_.add(step);
    if (!eval_data_ && !epochs_.compiled_metrics().is_empty() && epochs_.is_due(step.number)) {
      report(epochs_.end(step.number));
    }
    interruption_.notice_closed_pipe();
    if (checkpoints_.is_due()) pause_.request_stop();
  }

  void report(const EpochReport& epoch) {
    log_.epoch(epoch, progress_.elapsed_s());
    progress_.print_to_stderr(text_of(epoch, flags_->epochs));
  }

  void report(const TrainingEvent& event) {
    log_.event(event, progress_.elapsed_s());
    // The wait may be long, and only this process has the state meanwhile.
    const bool should_save =
        checkpoints_.is_unsaved(event.step) && !checkpoints_.lacks_room_to_repeat();
    if (event.name == "waiting" && (should_save || has_lost_all_workers())) pause_.request_stop();
    const bool is_first = !std::exchange(has_had_event_, true);
    // Workers leave on the signal that has interrupted the job.
    if (is_interrupted() || (event.name == "waiting" && has_lost_all_workers())) return;
    if (event.name != "formed") {
      progress_.print_to_stderr(fmt::format("after step {}: {}{}", event.step, event.reason,
                                            event.name == "waiting" ? "; waiting for more" : ""));
    } else if (!is_first) {
      progress_.print_to_stderr(fmt::format("after step {}: going on with {} worker{}", event.step,
                                            event.nodes.size(),
                                            event.nodes.size() == 1 ? "" : "s"));
    }
  }

  const TrainFlags* flags_;
  Interruption interruption_;
  SavedModel saved_;
  SampleWeights weights_;
  Dataset data_;
  std::optional<EvaluationData> eval_data_;
  Checkpoints checkpoints_;
  Position first_;
  std::int64_t last_step_;
  RowOrder order_;
  Epochs epochs_;
  std::optional<Monitor> monitor_;
  std::optional<BestSave> best_save_;
  TraceFile trace_;
  LocalWorkers workers_;
  Trainer trainer_;
  /// After the trainer, so that a job that cannot start leaves an earlier log as it was.
  TrainingLog log_;
  ProgressBar progress_;
  /// The outputs of the last step.
  Metrics outputs_;
  bool has_had_event_ = false;
  bool has_stopped_early_ = false;
  /// Ends the running `train_until`.
  std::stop_source pause_;
};

}  // namespace

void train(const TrainFlags& flags) {
  check_output_paths(flags);
  Job(flags).run();
}

}  // namespace troupe::cli
