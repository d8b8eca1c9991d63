#pragma once

#include "train/log.hpp"
#include "train/progress.hpp"

namespace troupe::cli {

/// Tells what a job does, in its log and on the terminal.
class Reporter {
 public:
  /// In a takeover it goes on with the log. `term` is as for TrainingLog.
  Reporter(const TrainFlags& flags, const Trainer::Start& start, std::int64_t last_step,
           const std::optional<Term>& term);

  void start(const Trainer& trainer, const LocalWorkers& workers);
  /// These two leave out what an earlier coordinator has logged.
  void step(const TrainingStep& step);
  void epoch(const EpochReport& epoch);
  /// Any thread may call it.
  void log(const TrainingEvent& event);
  /// Prints one of the trainer's events.
  void print(const TrainingEvent& event);
  void print(const std::string& line) { progress_.print_to_stderr(line); }
  void end_progress() { progress_.end_line(); }
  /// The last line of the log, after an interruption.
  void done(const Trainer& trainer) { log_.done(trainer); }
  /// The results of a job that has finished.
  void finish(const Trainer& trainer, const Metrics& evaluation);

 private:
  double time_s() const { return log_.taken_over().time_s + progress_.elapsed_s(); }

  const TrainFlags* flags_;
  Trainer::Start start_;
  TrainingLog log_;
  ProgressBar progress_;
  std::int64_t logged_before_;
  /// The outputs of the last step.
  Metrics outputs_;
  bool has_printed_event_ = false;
};

}  // namespace troupe::cli
