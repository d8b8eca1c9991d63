#pragma once

#include <map>
#include <string>
#include <troupe/troupe.hpp>

namespace troupe::cli {

using Metrics = std::map<std::string, double>;

/// The weighted mean of each output that is one number.
class MetricMeans {
 public:
  void add(const NamedTensors& outputs, std::int64_t rows);
  Metrics means() const;

 private:
  Metrics sums_;
  double rows_ = 0;
};

}  // namespace troupe::cli
