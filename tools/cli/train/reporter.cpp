#include "train/reporter.hpp"

#include <fmt/core.h>

#include <iostream>

namespace troupe::cli {
namespace {

void print_results(std::string_view label, const Metrics& metrics) {
  // Backwards by name, which ends with the accuracy.
  for (auto entry = metrics.rbegin(); entry != metrics.rend(); ++entry) {
    std::cout << fmt::format("{} {}: {:.4f}\n", label, entry->first, entry->second);
  }
}

}  // namespace

Reporter::Reporter(const TrainFlags& flags, const Trainer::Start& start, std::int64_t last_step,
                   const std::optional<Term>& term)
    : flags_(&flags),
      start_(start),
      log_(flags.log, flags.resume || start.is_takeover, term),
      progress_(start.step, last_step, flags.batch,
                std::ranges::count(flags.data, "images", &Binding::key) > 0 ? "images" : "rows"),
      // If the workers who had the last steps are lost, those are taken and logged again.
      logged_before_(start.is_takeover ? std::min(log_.taken_over().step.value_or(0), start.step)
                                       : 0) {}

void Reporter::start(const Trainer& trainer, const LocalWorkers& workers) {
  if (start_.is_takeover) {
    log({"takeover", start_.step, {trainer.address()}});
    print(fmt::format("after step {}: taking over as the coordinator", start_.step));
  } else {
    log_.start(start_.step, trainer, workers);
  }
  if (!trainer.address().empty())
    std::cout << "listening on " << trainer.address() << '\n' << std::flush;
}

void Reporter::step(const TrainingStep& step) {
  MetricMeans means;
  for (const auto& [rows, outputs] : step.shares) {
    if (!outputs.empty()) means.add(outputs, rows);
  }
  outputs_ = means.means();
  if (step.number > logged_before_) log_.step(step, time_s(), outputs_);
  if (step.number > start_.step) progress_.show(step.number, outputs_);
}

void Reporter::epoch(const EpochReport& epoch) {
  const bool is_last_logged = epoch.step == logged_before_ && log_.taken_over().ends_with_epoch;
  if (epoch.step < logged_before_ || is_last_logged) return;
  log_.epoch(epoch, time_s());
  print(text_of(epoch, flags_->epochs));
}

void Reporter::log(const TrainingEvent& event) {
  log_.event(event, time_s());
}

void Reporter::print(const TrainingEvent& event) {
  const bool is_first = !std::exchange(has_printed_event_, true);
  if (event.name != "formed") {
    print(fmt::format("after step {}: {}{}", event.step, event.reason,
                      event.name == "waiting" ? "; waiting for more" : ""));
  } else if (!is_first) {
    print(fmt::format("after step {}: going on with {} worker{}", event.step, event.nodes.size(),
                      event.nodes.size() == 1 ? "" : "s"));
  }
}

void Reporter::finish(const Trainer& trainer, const Metrics& evaluation) {
  if (!flags_->eval.empty()) log_.evaluation(evaluation);
  log_.done(trainer);
  print_results("train", outputs_);
  print_results("test", evaluation);
}

}  // namespace troupe::cli
