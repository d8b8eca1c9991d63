#include "devices/common/resize_sampling.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// The pixel that is closest to a whole `position`, which may be any float.
std::int64_t clamped(float position, std::int64_t extent) {
  if (position >= static_cast<float>(extent)) return extent - 1;
  return position > 0 ? std::min(static_cast<std::int64_t>(position), extent - 1) : 0;
}

Blend normalised(Blend blend) {
  float sum = 0;
  for (const WeightedPixel& pixel : blend) sum += pixel.weight;
  if (std::abs(sum) < 1000 * std::numeric_limits<float>::min()) return {};
  for (WeightedPixel& pixel : blend) pixel.weight *= 1 / sum;
  return blend;
}

/// Keys's cubic convolution kernel, whose slope at 1 is `a`.
float keys_cubic(double x, double a) {
  if (x >= 2) return 0;
  return static_cast<float>(x < 1 ? ((((a + 2) * x) - (a + 3)) * x * x) + 1
                                  : a * (x - 1) * (x - 2) * (x - 2));
}

float mitchell_cubic(float x, float radius) {
  if (x >= radius) return 0;
  return x < 1 ? ((((21 * x) - 36) * x * x) + 16) / 18 : (8 - (7 * x)) * (x - 2) * (x - 2) / 18;
}

float lanczos(float x, float radius) {
  if (x > radius) return 0;
  const float angle = std::numbers::pi_v<float> * x;
  return x <= 1e-3F ? 1 : radius * std::sin(angle) * std::sin(angle / radius) / (angle * angle);
}

/// A Gaussian that is cut off at three standard deviations.
float gaussian(float x, float radius) {
  const float deviations = 3 * x / radius;
  return x < radius ? std::exp(-deviations * deviations / 2) : 0;
}

float box(float x, float /*radius*/) {
  if (x == 0.5F) return 0.5F;
  return x < 0.5F ? 1 : 0;
}

constexpr std::array filters{
    SamplingFilter{"lanczos1", 1, lanczos},
    SamplingFilter{"lanczos3", 3, lanczos},
    SamplingFilter{"lanczos5", 5, lanczos},
    SamplingFilter{"gaussian", 1.5F, gaussian},
    SamplingFilter{"box", 1, box},
    SamplingFilter{"triangle", 1, [](float x, float) { return std::max(1 - x, 0.0F); }},
    SamplingFilter{"keyscubic", 2, [](float x, float) { return keys_cubic(x, -0.5); }},
    SamplingFilter{"mitchellcubic", 2, mitchell_cubic},
};

}  // namespace

InterpolationPoint InterpolationPoint::at(float position, std::int64_t extent) {
  const float lower = std::floor(position);
  return {clamped(lower, extent), clamped(std::ceil(position), extent), position - lower};
}

ResizedAxis::ResizedAxis(std::int64_t from, std::int64_t to, PixelAlignment alignment)
    : from_(from),
      alignment_(alignment),
      scale_(alignment == PixelAlignment::corners && from > 1 && to > 1
                 ? static_cast<float>(from - 1) / static_cast<float>(to - 1)
                 : static_cast<float>(from) / static_cast<float>(to)) {}

float ResizedAxis::position(std::int64_t pixel) const {
  const auto x = static_cast<float>(pixel);
  return alignment_ == PixelAlignment::centres ? ((x + 0.5F) * scale_) - 0.5F : x * scale_;
}

std::int64_t ResizedAxis::nearest(std::int64_t pixel) const {
  const float x =
      (static_cast<float>(pixel) + (alignment_ == PixelAlignment::centres ? 0.5F : 0)) * scale_;
  return clamped(alignment_ == PixelAlignment::corners ? std::round(x) : std::floor(x), from_);
}

Blend ResizedAxis::linear_blend(std::int64_t pixel) const {
  const auto [lower, upper, fraction] = between(pixel);
  return {{lower, 1 - fraction}, {upper, fraction}};
}

Blend ResizedAxis::cubic_blend(std::int64_t pixel) const {
  // TensorFlow looks its weights up in a table with this many steps to a pixel.
  constexpr float steps = 1024;
  const float whole = std::floor(position(pixel));
  const float fraction = std::nearbyint((position(pixel) - whole) * steps) / steps;
  // With centres, pixels beyond the edge have no weight. Otherwise the edge repeats.
  const bool centres = alignment_ == PixelAlignment::centres;
  Blend blend;
  for (int step = -1; step <= 2; ++step) {
    const std::int64_t wanted = static_cast<std::int64_t>(whole) + step;
    const auto index = std::clamp<std::int64_t>(wanted, 0, from_ - 1);
    if (centres && index != wanted) continue;
    const float distance = std::abs(static_cast<float>(step) - fraction);
    blend.push_back({index, keys_cubic(distance, centres ? -0.5 : -0.75)});
  }
  return centres ? normalised(blend) : blend;
}

Blend ResizedAxis::area_blend(std::int64_t pixel) const {
  const float start = position(pixel);
  const float end = position(pixel + 1);
  Blend blend;
  for (auto i = static_cast<std::int64_t>(start); static_cast<float>(i) < end; ++i) {
    const auto left = static_cast<float>(i);
    const bool holds_all = left < start && left + 1 > end;
    const float covered = holds_all ? scale_ : std::min(left + 1, end) - std::max(left, start);
    blend.push_back({std::min(i, from_ - 1), covered / scale_});
  }
  return blend;
}

ResizeGeometry::ResizeGeometry(const Operation& op)
    : backward(op.op().ends_with("Grad")),
      from(backward ? op.output().shape : op.shape(0)),
      to(backward ? op.shape(0) : op.output().shape) {
  if (op.attribute<bool>("align_corners")) alignment = PixelAlignment::corners;
  if (op.attribute<bool>("half_pixel_centers")) alignment = PixelAlignment::centres;
}

std::vector<Blend> ResizeGeometry::blends(int index,
                                          FunctionRef<Blend(std::int64_t)> forward) const {
  std::vector<Blend> all(backward ? from[index] : 0);
  for (std::int64_t pixel = 0; pixel < to[index]; ++pixel) {
    Blend blend = forward(pixel);
    if (backward) {
      for (const auto [source, weight] : blend) all[source].push_back({pixel, weight});
    } else {
      all.push_back(std::move(blend));
    }
  }
  return all;
}

SamplingFilter SamplingFilter::named(std::string_view name) {
  const auto* found = std::ranges::find(filters, name, &SamplingFilter::name);
  require(found != filters.end(), "kernel_type '{}' is unknown", name);
  return *found;
}

Blend SamplingFilter::blend(std::int64_t pixel, std::int64_t from, float scale, float translation,
                            bool antialias) const {
  const float step = 1 / scale;
  const float centre = ((static_cast<float>(pixel) + 0.5F) * step) - (step * translation);
  const bool is_inside = centre >= 0 && centre <= static_cast<float>(from);
  if (!is_inside) return {};
  const float stretch = antialias ? std::max(step, 1.0F) : 1;
  const std::int64_t first = clamped(std::ceil(centre - (radius * stretch) - 0.5F), from);
  const std::int64_t last = clamped(std::floor(centre + (radius * stretch) - 0.5F), from);
  Blend result;
  for (std::int64_t i = first; i <= last; ++i) {
    const float distance = std::abs((static_cast<float>(i) + 0.5F - centre) * (1 / stretch));
    result.push_back({i, weight(distance, radius)});
  }
  return normalised(result);
}

}  // namespace troupe
