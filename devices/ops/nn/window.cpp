#include "devices/ops/nn/window.hpp"

#include <algorithm>
#include <limits>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// Keeps the arithmetic below, and oneDNN's own in 32 bits, from overflowing.
constexpr std::int64_t max_extent = std::numeric_limits<std::int16_t>::max();

void set_explicit_paddings(Window& window, std::span<const std::int64_t> pads) {
  const auto [rank, channels_first] = window.format;
  const auto in_range = [](std::int64_t pad) { return pad >= 0 && pad <= max_extent; };
  require(std::ssize(pads) == 2 * rank && std::ranges::all_of(pads, in_range),
          "explicit_paddings must have {} entries from 0 to {}", 2 * rank, max_extent);
  const int channels = channels_first ? 1 : rank - 1;
  require(pads[0] + pads[1] + pads[2 * channels] + pads[(2 * channels) + 1] == 0,
          "explicit_paddings cannot pad the batch or the channels");
  for (int i = 0; i < rank - 2; ++i) {
    const int axis = i + (channels_first ? 2 : 1);
    window.pad_before[i] = pads[2 * axis];
    window.pad_after[i] = pads[(2 * axis) + 1];
  }
}

}  // namespace

ImageFormat ImageFormat::of(const Operation& op) {
  const bool is_3d = op.op().find("3D") != std::string::npos;
  const auto name = op.attribute<std::string>("data_format");
  if (name == "NCHW_VECT_C") fail(Code::unimplemented, "data_format {} is not supported", name);
  return {is_3d ? 5 : 4, name.starts_with("NC")};
}

Extents ImageFormat::channels_last(std::span<const std::int64_t> values,
                                   std::string_view what) const {
  const auto in_range = [](std::int64_t value) { return value > 0 && value <= max_extent; };
  require(std::ssize(values) == rank && std::ranges::all_of(values, in_range),
          "{} must have {} entries from 1 to {}", what, rank, max_extent);
  Extents sorted(values.begin(), values.end());
  if (channels_first) std::rotate(sorted.begin() + 1, sorted.begin() + 2, sorted.end());
  return sorted;
}

Shape ImageFormat::channels_last(const Shape& stored) const {
  require(stored.rank() == rank, "images must have {} dimensions, got shape {}", rank, stored);
  if (!channels_first) return stored;
  Ints dims(stored.begin(), stored.end());
  std::ranges::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  return Shape(dims);
}

Shape ImageFormat::stored(const Shape& channels_last) const {
  if (!channels_first) return channels_last;
  Ints dims(channels_last.begin(), channels_last.end());
  std::ranges::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  return Shape(dims);
}

Extents ImageFormat::spatial(std::span<const std::int64_t> values, std::string_view what,
                             Code code) const {
  const Extents all = channels_last(values, what);
  if (all.front() != 1 || all.back() != 1) {
    fail(code, "{} over the batch or the channels must be 1", what);
  }
  return {all.begin() + 1, all.end() - 1};
}

void Window::slide(const Operation& op, std::int64_t out_channels) {
  const std::string_view padding = op.attributes().get<std::string>("padding");
  const auto pads = op.attributes().list<std::int64_t>("explicit_paddings");
  const bool is_explicit = padding == "EXPLICIT";
  require(is_explicit || pads.empty(), "explicit_paddings must be empty where the padding is {}",
          padding);
  pad_before = pad_after = Extents(size.size(), 0);
  if (is_explicit) set_explicit_paddings(*this, pads);
  output = {input[0]};
  for (int i = 0; i < std::ssize(size); ++i) {
    const std::int64_t extent = input[i + 1];
    const std::int64_t stride = strides[i];
    const std::int64_t reach = dilated_size(i);
    if (padding == "SAME") {
      const std::int64_t places = (extent + stride - 1) / stride;
      const auto total = std::max<std::int64_t>(((places - 1) * stride) + reach - extent, 0);
      pad_before[i] = total / 2;
      pad_after[i] = total - (total / 2);
    }
    const std::int64_t places = (pad_before[i] + extent + pad_after[i] - reach + stride) / stride;
    if (places < 0) {
      fail(Code::invalid_argument, "a window of {} does not fit images of shape {}", reach,
           format.stored(input));
    }
    output.push_back(places);
  }
  output.push_back(out_channels);
}

}  // namespace troupe
