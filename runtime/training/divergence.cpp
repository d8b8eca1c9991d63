#include "runtime/training/divergence.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "messages/core/buffer.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

/// The tolerance, relative to a variable's largest magnitude.
constexpr double max_rounding = 1e-4;

bool copies_agree(const Tensor& ours, const Tensor& theirs) {
  if (type_of(ours) != type_of(theirs)) return false;
  if (holds_objects(ours.dtype())) {
    return ours.dtype() != DType::string ||
           std::ranges::equal(ours.values<std::string>(), theirs.values<std::string>());
  }
  if (ours.byte_size() == 0 || std::memcmp(ours.data(), theirs.data(), ours.byte_size()) == 0) {
    return true;
  }
  if (!is_floating(ours.dtype())) return false;
  const Tensor first = ours.converted(DType::float64);
  const Tensor second = theirs.converted(DType::float64);
  double largest = 0;
  for (const double x : first.values<double>()) {
    if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
  }
  return std::ranges::equal(
      first.values<double>(), second.values<double>(),
      [&](double a, double b) { return a == b || std::abs(a - b) <= max_rounding * largest; });
}

}  // namespace

std::vector<std::string> differing_variables(const NamedTensors& ours, const NamedTensors& theirs) {
  std::vector<std::string> names;
  for (const auto& [name, value] : ours) {
    if (!copies_agree(value, theirs.at(name))) names.push_back(name);
  }
  return names;
}

}  // namespace troupe
