#pragma once

#include <map>
#include <optional>
#include <string>
#include <troupe/troupe.hpp>

#include "support/flags.hpp"

namespace troupe::cli {

using Metrics = std::map<std::string, double>;

/// The mean of each output that is one number, weighted by rows, or by an output of the same name
/// with "_weight" after it. The state of compiled metrics has no mean.
class MetricMeans {
 public:
  /// Without rows, the outputs count for nothing.
  void add(const NamedTensors& outputs, std::int64_t rows);
  Metrics means() const;

 private:
  Metrics sums_;
  Metrics weights_;
};

/// What the outputs of many batches, or shares of batches, come to.
class MetricTotals {
 public:
  /// Without rows, the outputs count for nothing.
  void add(const NamedTensors& outputs, std::int64_t rows);

  Metrics means() const { return means_.means(); }
  /// The sum of the outputs `metric_sums`, and the maximum of the outputs `metric_maxima`.
  NamedTensors state() const;

 private:
  MetricMeans means_;
  std::map<std::string, std::vector<double>> state_;
};

/// The metrics that a Keras model was compiled with. Its steps output their state, and its
/// signature `metrics` computes the results from that. A model without that signature has none.
class CompiledMetrics {
 public:
  CompiledMetrics(const ModelFlags& flags, const SavedModel& saved);

  bool is_empty() const { return !results_; }
  /// The means, and the results that the state gives. A result of several numbers is reported as
  /// their mean, and as NAME[0], NAME[1] and so on.
  Metrics results(const MetricTotals& totals) const;
  /// The names that `results` has for the outputs of `step`, apart from those of elements.
  std::vector<std::string> names(const Signature& step) const;
  /// Empty if the model does not say.
  std::optional<bool> is_higher_better(const std::string& name) const;

 private:
  std::optional<Context> context_;
  std::optional<Function> results_;
  NamedTensors directions_;
};

}  // namespace troupe::cli
