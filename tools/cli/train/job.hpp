#pragma once

#include "support/trace_file.hpp"
#include "train/background_saver.hpp"
#include "train/best_save.hpp"
#include "train/checkpoints.hpp"
#include "train/interruption.hpp"
#include "train/job_inputs.hpp"
#include "train/leadership.hpp"
#include "train/reporter.hpp"

namespace troupe::cli {

/// What the process that coordinates a job does: it drives the trainer, evaluates and saves.
class Job {
 public:
  /// Without a `leadership`, the job is this process's alone, and `checkpoints` must be open.
  Job(const TrainFlags& flags, const JobInputs& inputs, Checkpoints& checkpoints,
      Interruption& interruption, std::optional<Leadership> leadership = {});

  /// Returns when the job has ended, or this process has left it. Throws Deposed if this process is
  /// to go on as a worker.
  void run();

 private:
  /// Ends the trainer's running call. Any thread may ask for it.
  class Pause {
   public:
    void request();
    /// Forgets earlier requests, so their causes must be looked for afterwards.
    std::stop_token renew();

   private:
    std::mutex mutex_;
    std::stop_source source_;
  };

  TrainerOptions trainer_options();
  std::optional<Term> term() const;
  void coordinate();
  void end_job(const Status& status);
  /// Returns false if it is interrupted.
  bool gather();
  void open_outputs();

  void train();
  void take_turn();
  bool is_interrupted() const;
  bool is_evaluation_due() const;
  bool is_finished() const;
  void evaluate_epoch(const std::stop_token& stop);
  void await_lease();
  bool has_successor() const;
  void end_early();
  void require_agreement();

  bool is_unsaved() const;
  void start_due_save();
  void start_save(bool is_optional);
  void check_saves();
  void finish_saving();
  void save_what_is_left();

  void on_step(const TrainingStep& step);
  void count_towards_epoch(const TrainingStep& step);
  void on_event(const TrainingEvent& event);

  const TrainFlags* flags_;
  const JobInputs* inputs_;
  Checkpoints* checkpoints_;
  Interruption* interruption_;
  std::optional<Leadership> leadership_;
  Schedule schedule_;
  Epochs epochs_;
  std::optional<Monitor> monitor_;
  std::optional<BestSave> best_save_;
  TraceFile trace_;
  Pause pause_;
  LocalWorkers workers_;
  /// Opened after the trainer, so that a job that cannot start leaves an earlier log as it was.
  std::optional<Reporter> reporter_;
  Trainer::Start start_;

  /// The last step that has been given to the saver.
  std::int64_t save_started_ = -1;
  /// Whether --checkpoint-every, or a wait for workers, has asked for a save that has not started.
  std::atomic<bool> is_save_owed_ = false;
  bool is_waiting_alone_ = false;
  bool has_stopped_early_ = false;
  bool has_left_ = false;

  /// Before the trainer, whose end fails the snapshots that a save may be waiting for.
  BackgroundSaver saver_;
  Trainer trainer_;
  std::optional<LeaseWatcher> lease_;
};

}  // namespace troupe::cli
