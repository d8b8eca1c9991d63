#pragma once

#include "train/epochs.hpp"

namespace troupe::cli {

/// The epoch with the best value of the monitored metric.
struct BestEpoch {
  std::string monitor;
  bool is_higher_better = false;
  /// 0 until an epoch has had a finite value.
  std::int64_t epoch = 0;
  std::int64_t step = 0;
  double value = 0;
};

/// Follows the metric of `--monitor` from epoch to epoch. The best epoch is its only state, so it
/// can go on from any save, and seeing an epoch twice changes nothing.
class Monitor {
 public:
  /// Throws if the model has no such metric, or does not say in which direction it improves.
  Monitor(const TrainFlags& flags, const SavedModel& saved, const CompiledMetrics& compiled);

  const BestEpoch& best() const { return best_; }
  /// Goes on from what an earlier process has found.
  void restore(BestEpoch best) { best_ = std::move(best); }

  /// Returns whether `epoch` is the new best.
  bool update(const EpochReport& epoch);
  /// Whether `--patience` ends the job once this many epochs are complete.
  bool is_out_of_patience(std::int64_t epochs) const;
  /// Why it does.
  std::string reason_to_stop() const;

 private:
  BestEpoch best_;
  double min_delta_;
  std::optional<std::int64_t> patience_;
};

}  // namespace troupe::cli
