#include "train/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <utility>

namespace troupe::cli {
namespace {

constexpr std::int64_t bar_width = 24;
constexpr double redraw_interval_s = 0.1;

/// A line that wraps could not be redrawn.
std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::int64_t steps_done, std::int64_t steps, std::int64_t batch,
                         std::string unit)
    : steps_before_(steps_done),
      steps_(steps),
      batch_(batch),
      unit_(std::move(unit)),
      is_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::end_line() {
  if (std::exchange(is_line_open_, false)) std::cerr << '\n';
}

void ProgressBar::print_to_stderr(const std::string& text) {
  end_line();
  std::cerr << text + "\n";
}

double ProgressBar::elapsed_s() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void ProgressBar::show(std::int64_t step, const Metrics& metrics) {
  const bool is_due = is_terminal_ ? elapsed_s() - shown_s_ >= redraw_interval_s
                                   : step - shown_step_ >= steps_ / 10;
  if (!is_due && step != steps_) return;
  shown_step_ = step;
  is_line_open_ = is_terminal_;
  shown_s_ = elapsed_s();
  const std::string text = line(step, metrics);
  std::cerr << (is_terminal_ ? "\r" + text.substr(0, terminal_width() - 1) + "\x1b[K"
                             : text + "\n");
}

std::string ProgressBar::line(std::int64_t step, const Metrics& metrics) const {
  const double done = static_cast<double>(step) / static_cast<double>(steps_);
  std::string text =
      fmt::format("[{:.<{}}] {}/{}", std::string(static_cast<int>(done * bar_width), '#'),
                  bar_width, step, steps_);
  for (const auto& [name, value] : metrics) text += fmt::format("  {} {:.4f}", name, value);
  return text + fmt::format("  {:.0f} {}/s",
                            static_cast<double>(step - steps_before_) *
                                static_cast<double>(batch_) / shown_s_,
                            unit_);
}

}  // namespace troupe::cli
