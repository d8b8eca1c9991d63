#pragma once

#include <chrono>
#include <string>

#include "train/metrics.hpp"

namespace troupe::cli {

/// A progress bar on stderr. On a terminal it redraws one line; elsewhere it adds a line for each
/// tenth of the way.
class ProgressBar {
 public:
  /// `unit` names rows, as in "images".
  ProgressBar(std::int64_t steps, std::int64_t batch, std::string unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  /// Ends the line, so that an error starts on its own.
  ~ProgressBar();

  double elapsed_s() const;
  void show(std::int64_t step, const Metrics& metrics);

 private:
  std::string line(std::int64_t step, const Metrics& metrics) const;

  std::int64_t steps_;
  std::int64_t batch_;
  std::string unit_;
  bool is_terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::int64_t shown_step_ = 0;
  double shown_s_ = 0;
};

}  // namespace troupe::cli
