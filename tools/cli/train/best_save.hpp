#pragma once

#include "train/monitor.hpp"

namespace troupe::cli {

/// The folder `best` within that of `--save`: a SavedModel with the variables of the best epoch,
/// and a record of that epoch that changes together with them.
class BestSave {
 public:
  using Digests = std::map<std::string, std::string>;

  /// Where the job starts from, and what it is measured on.
  struct Job {
    SavedModel model;
    Position first;
    Digests evaluation_digests;
    /// As for Checkpoints::open.
    std::optional<Term> term{};
    bool is_takeover = false;
  };

  /// Locks the folder. With `--resume` or in a takeover, it gives `monitor` the best epoch so far.
  /// With `--resume`, it throws if that is of another job, or was measured otherwise.
  BestSave(const TrainFlags& flags, Job job, Monitor& monitor);

  /// Whether the disk has room for it beside the job's other saves.
  static bool fits(const TrainFlags& flags, const SavedModel& model);

  /// The variables and streams are those after `best.step`. Any one thread may call it. It must end
  /// before a later step is saved, because a job that resumes there cannot make up for it.
  void write(const BestEpoch& best, const NamedTensors& variables,
             std::vector<std::int64_t> random_streams);

 private:
  /// How the job that saved `best` differs from this one. Empty if it does not.
  std::string difference_from(const BestEpoch& best, const Digests& evaluation_digests,
                              const Monitor& monitor) const;

  std::filesystem::path folder_;
  Job job_;
  std::int64_t batch_;
  std::optional<ModelWriter> writer_;
};

}  // namespace troupe::cli
