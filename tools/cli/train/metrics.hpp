#pragma once

#include <map>
#include <string>
#include <troupe/troupe.hpp>

namespace troupe::cli {

using Metrics = std::map<std::string, double>;

/// The mean of each output that is one number, weighted by rows, or by an output of the same name
/// with "_weight" after it.
class MetricMeans {
 public:
  void add(const NamedTensors& outputs, std::int64_t rows);
  Metrics means() const;

 private:
  Metrics sums_;
  Metrics weights_;
};

}  // namespace troupe::cli
