#pragma once

#include "train/metrics.hpp"
#include "train/position.hpp"

namespace troupe::cli {

inline constexpr std::string_view evaluation_signature = "evaluate";
inline constexpr std::string_view evaluation_prefix = "val_";

struct EpochReport {
  /// Counted from 1.
  std::int64_t number = 0;
  /// The steps applied so far.
  std::int64_t step = 0;
  /// Whether the job ends before the epoch has taken all its rows.
  bool is_partial = false;
  /// Whether it ended before this process took the job on, so that it has no training metrics.
  bool is_repeat = false;
  /// Whether no epoch before it was as good. It is for the caller to set.
  bool is_best = false;
  /// Those of training, and those of the evaluation with "val_" before their names.
  Metrics metrics;
};

/// Tells where epochs end, and sums up the metrics of each. An epoch ends at the first step that
/// has taken all its rows, or else at the job's last step.
class Epochs {
 public:
  /// The job goes on from `first`.
  Epochs(const TrainFlags& flags, const SavedModel& saved, const Position& first,
         std::int64_t last_step);

  const CompiledMetrics& compiled_metrics() const { return compiled_; }
  /// The epochs that have taken all their rows after `step`.
  std::int64_t completed(std::int64_t step) const { return rows_taken(step) / rows_; }
  /// The first step after `step` at which an epoch ends.
  std::int64_t next_end(std::int64_t step) const;
  /// Whether an epoch ends at `step`, and `end` has not been called for it.
  bool is_due(std::int64_t step) const;

  void add(const TrainingStep& step);
  /// Reports the steps that were added since the last call, with the evaluation after `step`.
  EpochReport end(std::int64_t step, const MetricTotals& evaluation = {});
  /// The results of the last evaluation, without "val_".
  const Metrics& evaluation() const { return evaluation_; }

 private:
  std::int64_t rows_taken(std::int64_t step) const;
  bool completes_epoch(std::int64_t step) const { return rows_taken(step) % rows_ < batch_; }

  CompiledMetrics compiled_;
  std::int64_t rows_;
  std::int64_t batch_;
  std::int64_t first_step_;
  std::int64_t first_rows_taken_;
  std::int64_t last_step_;
  std::int64_t ended_step_ = 0;
  MetricTotals training_;
  Metrics evaluation_;
};

/// As in "Epoch 2/5 - loss: 0.4120 - val_loss: 0.4377". `epochs` is 0 if it is not known.
std::string text_of(const EpochReport& epoch, std::int64_t epochs);

}  // namespace troupe::cli
