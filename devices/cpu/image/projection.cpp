#include <cmath>

#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/pipeline.hpp"
#include "devices/cpu/support/threads.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cpu {
namespace {

/// Brings a position outside an axis of `extent` pixels back onto it, or leaves it for the filler.
using EdgeRule = float (*)(float position, float extent);

float clamp(float x, float extent) {
  return std::min(std::max(x, 0.0F), extent - 1);
}

float reflect(float x, float extent) {
  const float within = std::fmod(x, 2 * extent);
  if (x < 0) return clamp(within < -extent ? within + (2 * extent) : -within - 1, extent);
  return clamp(within >= extent ? (2 * extent) - within - 1 : within, extent);
}

/// TensorFlow counts the wraps with a period of `extent` - 1, but shifts by multiples of `extent`.
float wrap(float x, float extent) {
  if (extent <= 1) return 0;
  const float turns = std::trunc(x / (extent - 1)) - (x < 0 ? 1.0F : 0.0F);
  return clamp(x - (turns * extent), extent);
}

EdgeRule edge_rule(const std::string& mode) {
  if (mode == "REFLECT") return reflect;
  if (mode == "WRAP") return wrap;
  if (mode == "NEAREST") return clamp;
  require(mode == "CONSTANT", "fill_mode '{}' is unknown", mode);
  return [](float x, float) { return x; };
}

struct Projection {
  Shape from;
  Shape to;
  bool shares_transform;
  bool interpolates;
  bool holds_integers;
  EdgeRule at_edge;

  float onto_axis(float position, int axis) const {
    const auto extent = static_cast<float>(from[axis]);
    return position < 0 || position > extent - 1 ? at_edge(position, extent) : position;
  }

  /// Returns null outside the image.
  template <class T>
  const T* pixel_at(const T* image, float y, float x) const {
    const bool is_inside =
        y >= 0 && y < static_cast<double>(from[1]) && x >= 0 && x < static_cast<double>(from[2]);
    if (!is_inside) return nullptr;
    const auto pixel = (static_cast<std::int64_t>(y) * from[2]) + static_cast<std::int64_t>(x);
    return image + (pixel * from[3]);
  }

  template <class T>
  void sample(const T* image, float y, float x, T filler, T* out) const {
    if (!interpolates) {
      const T* pixel = pixel_at(image, std::round(y), std::round(x));
      for (std::int64_t c = 0; c < from[3]; ++c) out[c] = pixel != nullptr ? pixel[c] : filler;
      return;
    }
    const float top = std::floor(y);
    const float left = std::floor(x);
    const std::array corners{pixel_at(image, top, left), pixel_at(image, top, left + 1),
                             pixel_at(image, top + 1, left), pixel_at(image, top + 1, left + 1)};
    for (std::int64_t c = 0; c < from[3]; ++c) {
      const auto value = [&](int i) {
        return static_cast<float>(corners[i] != nullptr ? corners[i][c] : filler);
      };
      const float above = ((left + 1 - x) * value(0)) + ((x - left) * value(1));
      const float below = ((left + 1 - x) * value(2)) + ((x - left) * value(3));
      out[c] = ((top + 1 - y) * above) + ((y - top) * below);
    }
  }

  template <class T>
  void write_row(const KernelCall& call, std::int64_t row) const {
    const std::int64_t image = row / to[1];
    const float* m = call.input<float>(1) + (shares_transform ? 0 : image * 8);
    const float stated = call.inputs.size() > 3 ? *call.input<float>(3) : 0;
    const T filler = holds_integers ? std::trunc(stated) : stated;
    const auto y = static_cast<float>(row % to[1]);
    for (std::int64_t column = 0; column < to[2]; ++column) {
      T* out = call.output<T>() + (((row * to[2]) + column) * to[3]);
      const auto x = static_cast<float>(column);
      const float depth = (m[6] * x) + (m[7] * y) + 1;
      if (depth == 0) {
        std::fill_n(out, to[3], filler);
        continue;
      }
      sample(call.input<T>(0) + (image * from.elements(1, 4)),
             onto_axis(((m[3] * x) + (m[4] * y) + m[5]) / depth, 1),
             onto_axis(((m[0] * x) + (m[1] * y) + m[2]) / depth, 2), filler, out);
    }
  }
};

KernelPtr projective_transform(const Operation& op) {
  const auto& interpolation = op.attributes().get<std::string>("interpolation");
  require(interpolation == "NEAREST" || interpolation == "BILINEAR",
          "interpolation '{}' is unknown", interpolation);
  const Projection projection{op.shape(0),
                              op.output().shape,
                              op.shape(1)[0] == 1,
                              interpolation == "BILINEAR",
                              is_integer(op.dtype(0)),
                              edge_rule(op.attribute<std::string>("fill_mode"))};
  const bool is_float = op.dtype(0) == DType::float32;
  const auto write_row = is_float ? &Projection::write_row<float> : &Projection::write_row<double>;
  const auto run = [projection, write_row](const KernelCall& call) {
    parallel_for(call.threads, projection.to.elements(0, 2),
                 [&](std::int64_t first, std::int64_t last) {
                   for (std::int64_t i = first; i < last; ++i) (projection.*write_row)(call, i);
                 });
  };
  return computing_in(is_float ? DType::float32 : DType::float64, op, make_kernel(run));
}

}  // namespace

KernelTable projection_kernels() {
  return {
      {"ImageProjectiveTransformV2", projective_transform},
      {"ImageProjectiveTransformV3", projective_transform},
  };
}

}  // namespace troupe::cpu
