#pragma once

#include <fstream>
#include <string>

#include "train/local_workers.hpp"
#include "train/metrics.hpp"

namespace troupe::cli {

/// The file of `--log`: one JSON object on each line, flushed at once. Without a path it does
/// nothing.
class TrainingLog {
 public:
  TrainingLog(std::string path, bool appends);

  void start(const Trainer& trainer, const LocalWorkers& workers);
  void step(const TrainingStep& step, double time_s, const Metrics& outputs);
  void event(const TrainingEvent& event, double time_s);
  void evaluation(const Metrics& outputs);
  /// The last line, with a hash of the variables of each member that still lives.
  void done(const Trainer& trainer);

 private:
  void write(const std::string& line);

  std::string path_;
  std::ofstream file_;
};

}  // namespace troupe::cli
