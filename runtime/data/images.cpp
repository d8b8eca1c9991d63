#include "runtime/data/images.hpp"

#include <cmath>

#include "devices/common/resize_sampling.hpp"
#include "devices/ops/image/image_codecs.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"
#include "runtime/data/in_parallel.hpp"

namespace troupe {
namespace {

/// Only two rows are floats at a time, because a photo may be far larger than the result.
Tensor resized(const Tensor& image, std::int64_t height, std::int64_t width, bool is_truncated) {
  const Shape& from = image.shape();
  const std::int64_t channels = from[2];
  const ResizedAxis down(from[0], height, PixelAlignment::centres);
  const ResizedAxis across(from[1], width, PixelAlignment::centres);
  std::vector<InterpolationPoint> columns(width);
  for (std::int64_t x = 0; x < width; ++x) columns[x] = across.between(x);
  std::vector<float> top(from[1] * channels);
  std::vector<float> bottom(top.size());
  const std::uint8_t* pixels = image.values<std::uint8_t>().data();
  return Tensor::build(DType::float32, {height, width, channels}, [&](void* memory) {
    auto* const first = static_cast<float*>(memory);
    float* out = first;
    for (std::int64_t row = 0; row < height; ++row) {
      const InterpolationPoint y = down.between(row);
      std::copy_n(pixels + (y.lower * top.size()), top.size(), top.begin());
      std::copy_n(pixels + (y.upper * top.size()), top.size(), bottom.begin());
      for (const InterpolationPoint& x : columns) {
        interpolate(top.data(), bottom.data(), y.fraction, x, channels, out);
        out += channels;
      }
    }
    if (is_truncated) std::transform(first, out, first, [](float x) { return std::trunc(x); });
  });
}

Tensor image_row(std::string_view file, const DataColumn& column) {
  const Shape& row = column.row_shape;
  const std::int64_t channels = row.rank() == 3 ? row[2] : row.rank() - 1;
  Tensor image = decode_still_image(file, static_cast<int>(channels));
  if (row.rank() == 1) {
    require(image.shape().elements() == row[0],
            "an image of shape {} does not fit input '{}', whose rows are {}", image.shape(),
            column.input, row);
  } else if (image.shape()[0] != row[0] || image.shape()[1] != row[1]) {
    // Keras would cast the floats to an input's integers.
    image = resized(image, row[0], row[1], !is_floating(column.dtype));
  }
  return convert_numbers(image, column.dtype).reshaped(column.shape(1));
}

}  // namespace

DataColumn image_column(const TensorSpec& spec) {
  std::vector dims = row_dims(spec).value_or(std::vector<std::int64_t>(3, -1));
  if (dims.size() > 1) {
    std::replace(dims.begin(), dims.begin() + 2, -1, 256);
    std::replace(dims.begin() + 2, dims.end(), -1, 3);
  }
  const bool has_channels = dims.size() == 3 && (dims[2] == 1 || dims[2] == 3 || dims[2] == 4);
  require((dims.size() == 1 || dims.size() == 2 || has_channels) && std::ranges::min(dims) > 0,
          "images need the shape [?,height,width,channels] with 1, 3 or 4 channels, not {}",
          spec.shape);
  return {spec.name, spec.dtype, Shape(dims), true};
}

Tensor decode_images(const DataColumn& column, std::int64_t count, int threads,
                     FunctionRef<std::string(std::int64_t)> file) {
  return Tensor::build(column.dtype, column.shape(count), [&](void* batch) {
    in_parallel(count, std::min<std::int64_t>(threads, count / 2),
                [&](std::int64_t i) { copy_rows(image_row(file(i), column), 0, 1, batch, i); });
  });
}

}  // namespace troupe
