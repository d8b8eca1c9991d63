#include "train/metrics.hpp"

#include "specs.hpp"

namespace troupe::cli {

void MetricMeans::add(const NamedTensors& outputs, std::int64_t rows) {
  const auto weight = static_cast<double>(rows);
  for (const auto& [name, tensor] : outputs) {
    if (const auto number = number_of(tensor)) sums_[name] += *number * weight;
  }
  rows_ += weight;
}

Metrics MetricMeans::means() const {
  Metrics means = sums_;
  for (auto& [name, value] : means) value /= rows_;
  return means;
}

}  // namespace troupe::cli
