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
  ProgressBar(std::int64_t steps_done, std::int64_t steps, std::int64_t batch, std::string unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { end_line(); }

  double elapsed_s() const;
  void show(std::int64_t step, const Metrics& metrics);
  /// Writes a line of its own, which stays.
  void print_to_stderr(const std::string& text);
  /// Leaves the bar as it is, so that other output starts on a line of its own.
  void end_line();

 private:
  std::string line(std::int64_t step, const Metrics& metrics) const;

  std::int64_t steps_before_;
  std::int64_t steps_;
  std::int64_t batch_;
  std::string unit_;
  bool is_terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool is_line_open_ = false;
  std::int64_t shown_step_ = steps_before_;
  double shown_s_ = 0;
};

}  // namespace troupe::cli
