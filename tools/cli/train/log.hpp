#pragma once

#include <fstream>
#include <string>

#include "train/metrics.hpp"
#include "train/team.hpp"

namespace troupe::cli {

/// The file of `--log`: one JSON object on each line, flushed at once. Without a path it does
/// nothing.
class TrainingLog {
 public:
  explicit TrainingLog(std::string path);

  void start(const Team& team);
  void step(std::int64_t step, int members, double time_s, const Metrics& outputs);
  void evaluation(const Metrics& outputs);
  /// The last line, with a hash of each member's variables.
  void done(const Team& team, Timeout timeout);

 private:
  void write(const std::string& line);

  std::string path_;
  std::ofstream file_;
};

}  // namespace troupe::cli
