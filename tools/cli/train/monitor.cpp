#include "train/monitor.hpp"

#include <fmt/ranges.h>

#include <cmath>

namespace troupe::cli {
namespace {

std::vector<std::string> names_to_monitor(const TrainFlags& flags, const SavedModel& saved,
                                          const CompiledMetrics& compiled) {
  std::vector<std::string> names = compiled.names(saved.signature(flags.signature));
  for (const std::string& name : compiled.names(saved.signature(evaluation_signature))) {
    names.push_back(std::string(evaluation_prefix) + name);
  }
  return names;
}

}  // namespace

Monitor::Monitor(const TrainFlags& flags, const SavedModel& saved, const CompiledMetrics& compiled)
    : best_{.monitor = flags.monitor.empty() ? "val_loss" : flags.monitor},
      min_delta_(flags.min_delta),
      patience_(flags.patience) {
  const std::string& name = best_.monitor;
  const std::vector<std::string> names = names_to_monitor(flags, saved, compiled);
  // An `evaluate` that was written by hand need not have a loss.
  const bool is_needed = !flags.monitor.empty() || patience_;
  if (is_needed && std::ranges::count(names, name) == 0) {
    throw Error(Code::invalid_argument,
                fmt::format("there is no metric '{}' to monitor; the model has {}", name,
                            fmt::join(names, ", ")));
  }
  const std::optional<bool> is_higher_better =
      flags.monitor_mode.empty()
          ? compiled.is_higher_better(
                name.substr(name.starts_with(evaluation_prefix) ? evaluation_prefix.size() : 0))
          : flags.monitor_mode == "max";
  if (!is_higher_better) {
    throw Error(Code::invalid_argument,
                fmt::format("the model does not say whether a higher '{}' is better; give "
                            "--monitor-mode max or min",
                            name));
  }
  best_.is_higher_better = *is_higher_better;
}

bool Monitor::update(const EpochReport& epoch) {
  const auto found = epoch.metrics.find(best_.monitor);
  if (found == epoch.metrics.end() || !std::isfinite(found->second)) return false;
  const double value = found->second;
  const double gain = best_.is_higher_better ? value - best_.value : best_.value - value;
  if (best_.epoch > 0 && gain <= min_delta_) return false;
  best_.epoch = epoch.number;
  best_.step = epoch.step;
  best_.value = value;
  return true;
}

bool Monitor::is_out_of_patience(std::int64_t epochs) const {
  // As in Keras, a patience of 0 ends the job at the first epoch that is no better.
  return patience_ && epochs - best_.epoch >= std::max<std::int64_t>(*patience_, 1);
}

std::string Monitor::reason_to_stop() const {
  if (best_.epoch == 0) return fmt::format("{} has not been finite in any epoch", best_.monitor);
  return fmt::format("{} has not improved on {:.4f} since epoch {}", best_.monitor, best_.value,
                     best_.epoch);
}

}  // namespace troupe::cli
