#include "train/metrics.hpp"

#include "support/specs.hpp"

namespace troupe::cli {

void MetricMeans::add(const NamedTensors& outputs, std::int64_t rows) {
  constexpr std::string_view suffix = "_weight";
  for (const auto& [name, tensor] : outputs) {
    if (name.ends_with(suffix) && outputs.contains(name.substr(0, name.size() - suffix.size()))) {
      continue;
    }
    const auto own = outputs.find(name + std::string(suffix));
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

}  // namespace troupe::cli
