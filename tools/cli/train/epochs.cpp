#include "train/epochs.hpp"

#include <fmt/core.h>

namespace troupe::cli {

Epochs::Epochs(const TrainFlags& flags, const SavedModel& saved, const Position& first,
               std::int64_t last_step)
    : compiled_(flags, saved),
      rows_(first.rows),
      batch_(flags.batch),
      first_step_(first.step),
      first_rows_taken_(first.rows_taken),
      last_step_(last_step) {}

std::int64_t Epochs::rows_taken(std::int64_t step) const {
  return first_rows_taken_ + ((step - first_step_) * batch_);
}

std::int64_t Epochs::next_end(std::int64_t step) const {
  const std::int64_t rows_left = rows_ - (rows_taken(step) % rows_);
  return std::min(step + ((rows_left + batch_ - 1) / batch_), last_step_);
}

bool Epochs::is_due(std::int64_t step) const {
  const bool ends_epoch = completed(step) > 0 && completes_epoch(step);
  return step != ended_step_ && (step >= last_step_ || ends_epoch);
}

void Epochs::add(const TrainingStep& step) {
  for (const TrainingStep::Share& share : step.shares) training_.add(share.outputs, share.rows);
}

EpochReport Epochs::end(std::int64_t step, const MetricTotals& evaluation) {
  const bool is_partial = completed(step) == 0 || !completes_epoch(step);
  EpochReport report{.number = completed(step) + (is_partial ? 1 : 0),
                     .step = step,
                     .is_partial = is_partial,
                     .is_repeat = step == first_step_ || step == ended_step_,
                     .metrics = compiled_.results(std::exchange(training_, {}))};
  evaluation_ = compiled_.results(evaluation);
  for (const auto& [name, value] : evaluation_) {
    report.metrics[std::string(evaluation_prefix) + name] = value;
  }
  ended_step_ = step;
  return report;
}

std::string text_of(const EpochReport& epoch, std::int64_t epochs) {
  std::string text = fmt::format("Epoch {}", epoch.number);
  if (epoch.number <= epochs) text += fmt::format("/{}", epochs);
  if (epoch.is_partial) text += " (partial)";
  std::string evaluation;
  for (const auto& [name, value] : epoch.metrics) {
    // The elements of a result with several numbers are for the log.
    if (name.ends_with(']')) continue;
    (name.starts_with(evaluation_prefix) ? evaluation : text) +=
        fmt::format(" - {}: {:.4f}", name, value);
  }
  return text + evaluation + (epoch.is_best ? " (best)" : "");
}

}  // namespace troupe::cli
