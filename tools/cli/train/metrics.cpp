#include "train/metrics.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>

#include "support/specs.hpp"

namespace troupe::cli {
namespace {

constexpr std::string_view sums_output = "metric_sums";
constexpr std::string_view maxima_output = "metric_maxima";
constexpr std::string_view results_signature = "metrics";
constexpr std::string_view directions_signature = "metric_directions";
constexpr std::string_view weight_suffix = "_weight";
/// A larger result, such as a confusion matrix, would swamp the log.
constexpr std::size_t max_listed_elements = 1024;

bool is_metric_state(std::string_view name) {
  return name == sums_output || name == maxima_output;
}

template <class Names>
bool is_weight_of_another(const std::string& name, const Names& all) {
  return name.ends_with(weight_suffix) &&
         all.contains(name.substr(0, name.size() - weight_suffix.size()));
}

const Signature* find_signature(const SavedModel& saved, std::string_view name) {
  const auto found = std::ranges::find(saved.signatures(), name, &Signature::name);
  return found == saved.signatures().end() ? nullptr : &*found;
}

void add_result(const std::string& name, const Tensor& result, Metrics& metrics) {
  const Tensor wide = result.converted(DType::float64);
  const std::span<const double> values = wide.values<double>();
  metrics[name] = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  if (values.size() == 1 || values.size() > max_listed_elements) return;
  for (std::size_t i = 0; i < values.size(); ++i) {
    metrics[fmt::format("{}[{}]", name, i)] = values[i];
  }
}

}  // namespace

void MetricMeans::add(const NamedTensors& outputs, std::int64_t rows) {
  if (rows == 0) return;
  for (const auto& [name, tensor] : outputs) {
    if (is_metric_state(name) || is_weight_of_another(name, outputs)) continue;
    const auto own = outputs.find(name + std::string(weight_suffix));
    const double weight = (own != outputs.end() ? number_of(own->second) : std::nullopt)
                              .value_or(static_cast<double>(rows));
    if (const auto number = number_of(tensor); number && weight > 0) {
      sums_[name] += *number * weight;
      weights_[name] += weight;
    }
  }
}

Metrics MetricMeans::means() const {
  Metrics means = sums_;
  for (auto& [name, value] : means) value /= weights_.at(name);
  return means;
}

void MetricTotals::add(const NamedTensors& outputs, std::int64_t rows) {
  if (rows == 0) return;
  means_.add(outputs, rows);
  for (const auto& [name, tensor] : outputs) {
    if (!is_metric_state(name)) continue;
    const Tensor wide = tensor.converted(DType::float64);
    const std::span<const double> part = wide.values<double>();
    const auto [entry, is_first] = state_.try_emplace(name, part.begin(), part.end());
    if (is_first) continue;
    std::vector<double>& total = entry->second;
    if (total.size() != part.size()) {
      throw Error(Code::invalid_argument, fmt::format("output '{}' had {} elements, and now has {}",
                                                      name, total.size(), part.size()));
    }
    if (name == sums_output) {
      std::ranges::transform(total, part, total.begin(), std::plus());
    } else {
      std::ranges::transform(total, part, total.begin(), std::ranges::max);
    }
  }
}

NamedTensors MetricTotals::state() const {
  NamedTensors state;
  for (const auto& [name, values] : state_) state[name] = Tensor::from(values);
  return state;
}

CompiledMetrics::CompiledMetrics(const ModelFlags& flags, const SavedModel& saved) {
  const Signature* results = find_signature(saved, results_signature);
  if (results == nullptr || results->inputs.empty() ||
      !std::ranges::all_of(results->inputs, is_metric_state, &TensorSpec::name)) {
    return;
  }
  if (!results->status.ok()) {
    throw Error(results->status.code,
                fmt::format("{}; export the model with --no-metrics", results->status.message));
  }
  context_.emplace(flags.environment(), ContextOptions{.timeout = flags.timeout()});
  const Model model(*context_, saved, "", flags.timeout());
  results_ = model.signature(results_signature);
  if (find_signature(saved, directions_signature) != nullptr) {
    directions_ = model.signature(directions_signature)({});
  }
}

Metrics CompiledMetrics::results(const MetricTotals& totals) const {
  Metrics metrics = totals.means();
  const NamedTensors state = totals.state();
  if (!results_ || state.empty()) return metrics;
  for (const auto& [name, result] : (*results_)(state)) add_result(name, result, metrics);
  return metrics;
}

std::vector<std::string> CompiledMetrics::names(const Signature& step) const {
  std::set<std::string> all;
  for (const TensorSpec& output : step.outputs) {
    const auto may_be_one = [](std::int64_t size) { return size == 1 || size < 0; };
    if (is_metric_state(output.name) && results_) {
      for (const TensorSpec& result : results_->signature().outputs) all.insert(result.name);
    } else if (!output.shape.dims || std::ranges::all_of(*output.shape.dims, may_be_one)) {
      all.insert(output.name);
    }
  }
  std::vector<std::string> names;
  std::ranges::copy_if(all, std::back_inserter(names),
                       [&](const std::string& name) { return !is_weight_of_another(name, all); });
  return names;
}

std::optional<bool> CompiledMetrics::is_higher_better(const std::string& name) const {
  if (const auto found = directions_.find(name); found != directions_.end()) {
    return number_of(found->second) > 0;
  }
  if (name == "loss" || name.ends_with("_loss")) return false;
  if (name.starts_with("accuracy")) return true;
  return {};
}

}  // namespace troupe::cli
