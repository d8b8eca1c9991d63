#include "devices/ops/math/quantization.hpp"

#include <algorithm>
#include <cmath>

#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cpu {
namespace {

template <class T>
void find_buckets(std::span<const float> boundaries, const KernelCall& call, std::int64_t count) {
  // Integers are compared as floats.
  using Real = std::common_type_t<T, float>;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<Real>(call.input<T>(0)[i]);
    call.output<std::int32_t>()[i] = static_cast<std::int32_t>(
        std::upper_bound(boundaries.begin(), boundaries.end(), value) - boundaries.begin());
  }
}

KernelPtr bucketize(const Operation& op) {
  const auto listed = op.attributes().list<float>("boundaries");
  const auto find = visit_arithmetic(op.dtype(0), []<class T>(T) { return &find_buckets<T>; });
  return make_kernel(
      [boundaries = std::vector(listed.begin(), listed.end()), find,
       count = op.shape(0).elements()](const KernelCall& call) { find(boundaries, call, count); });
}

/// Evenly spaced values over a range, which is shifted so that zero is one of them.
class QuantGrid {
 public:
  QuantGrid(QuantLevels levels, float low, float high)
      : is_unset_(low == 0 && high == 0),
        spacing_((high - low) / (levels.highest - levels.lowest)),
        density_((levels.highest - levels.lowest) / (high - low)) {
    const float zero =
        std::round(std::clamp(levels.lowest - (low / spacing_), levels.lowest, levels.highest));
    low_ = (levels.lowest - zero) * spacing_;
    high_ = (levels.highest - zero) * spacing_;
    steps_to_zero_ = std::floor((-low_ * density_) + 0.5F);
  }

  float nearest(float value) const {
    const float offset = std::max(std::min(value, high_), low_) - low_;
    return is_unset_ ? 0 : std::floor((offset * density_) - steps_to_zero_ + 0.5F) * spacing_;
  }

  bool is_below(float value) const { return !is_unset_ && value < low_; }
  bool is_above(float value) const { return !is_unset_ && value > high_; }
  bool covers(float value) const { return is_unset_ || (value >= low_ && value <= high_); }

 private:
  /// A range that is still being learned starts out as two zeros.
  bool is_unset_;
  float spacing_;
  float density_;
  float low_ = 0;
  float high_ = 0;
  float steps_to_zero_ = 0;
};

/// Makes an op's grids, one for each channel, from its attributes or its last two inputs.
class QuantGrids {
 public:
  explicit QuantGrids(const Operation& op)
      : levels_(QuantLevels::of(op)),
        stated_(stated_range(op)),
        first_bound_(op.input_count() - 2),
        channels_(first_bound_ > 0 ? op.shape(first_bound_).elements() : 1) {}

  std::vector<QuantGrid> of(const KernelCall& call) const {
    if (first_bound_ <= 0) return {QuantGrid(levels_, stated_.first, stated_.second)};
    std::vector<QuantGrid> grids;
    for (std::int64_t i = 0; i < channels_; ++i) {
      grids.emplace_back(levels_, call.input<float>(first_bound_)[i],
                         call.input<float>(first_bound_ + 1)[i]);
    }
    return grids;
  }

 private:
  QuantLevels levels_;
  std::pair<float, float> stated_;
  int first_bound_;
  std::int64_t channels_;
};

KernelPtr quantize(const Operation& op) {
  return make_kernel(
      [ranges = QuantGrids(op), count = op.shape(0).elements()](const KernelCall& call) {
        const std::vector<QuantGrid> grids = ranges.of(call);
        const std::int64_t channels = std::ssize(grids);
        parallel_for(call.threads, count / channels, [&](std::int64_t first, std::int64_t last) {
          for (std::int64_t i = first * channels; i < last * channels;) {
            for (const QuantGrid& grid : grids) {
              call.output<float>()[i] = grid.nearest(call.input<float>(0)[i]);
              ++i;
            }
          }
        });
      });
}

/// The gradient passes where a value is within range. Elsewhere it goes to the bound that clipped.
KernelPtr quantize_gradient(const Operation& op) {
  return make_kernel(
      [ranges = QuantGrids(op), count = op.shape(0).elements()](const KernelCall& call) {
        const std::vector<QuantGrid> grids = ranges.of(call);
        std::vector<double> below(grids.size());
        std::vector<double> above(grids.size());
        for (std::int64_t i = 0; i < count; ++i) {
          const std::size_t channel = i % grids.size();
          const float gradient = call.input<float>(0)[i];
          const float value = call.input<float>(1)[i];
          call.output<float>()[i] = grids[channel].covers(value) ? gradient : 0;
          if (grids[channel].is_below(value)) below[channel] += gradient;
          if (grids[channel].is_above(value)) above[channel] += gradient;
        }
        if (call.outputs.size() == 1) return;
        std::ranges::copy(below, call.output<float>(1));
        std::ranges::copy(above, call.output<float>(2));
      });
}

}  // namespace

KernelTable quantization_kernels() {
  return {
      {"Bucketize", bucketize},
      {"FakeQuantWithMinMaxArgs", quantize},
      {"FakeQuantWithMinMaxArgsGradient", quantize_gradient},
      {"FakeQuantWithMinMaxVars", quantize},
      {"FakeQuantWithMinMaxVarsGradient", quantize_gradient},
      {"FakeQuantWithMinMaxVarsPerChannel", quantize},
      {"FakeQuantWithMinMaxVarsPerChannelGradient", quantize_gradient},
  };
}

}  // namespace troupe::cpu
