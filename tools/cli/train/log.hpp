#pragma once

#include <fstream>
#include <mutex>
#include <string>
#include <troupe/fence.hpp>

#include "train/epochs.hpp"
#include "train/local_workers.hpp"
#include "train/log_takeover.hpp"

namespace troupe::cli {

/// The file of `--log`: one JSON object on each line, flushed at once. Without a path it does
/// nothing.
class TrainingLog {
 public:
  /// With a `term`, it takes a regular file over from the job's lower terms. Their writes no longer
  /// reach it, and throw Aborted. So does this constructor if a higher term has been there.
  TrainingLog(std::string path, bool appends, const std::optional<Term>& term = {});

  /// Where the lines that were taken over end.
  const LogEnd& taken_over() const { return taken_over_; }

  void start(std::int64_t steps_done, const Trainer& trainer, const LocalWorkers& workers);
  void step(const TrainingStep& step, double time_s, const Metrics& outputs);
  void event(const TrainingEvent& event, double time_s);
  void epoch(const EpochReport& epoch, double time_s);
  void evaluation(const Metrics& outputs);
  /// The last line, with a hash of the variables of each member that still lives.
  void done(const Trainer& trainer);

 private:
  void write(const std::string& line);

  std::string path_;
  std::optional<Fence> fence_;
  LogEnd taken_over_;
  std::mutex mutex_;
  std::ofstream file_;
};

}  // namespace troupe::cli
