#include "devices/ops/window.hpp"

#include <algorithm>
#include <limits>

#include "messages/fail.hpp"

namespace troupe {
namespace {

// Keeps the arithmetic below, and oneDNN's own in 32 bits, from overflowing.
constexpr std::int64_t max_extent = std::numeric_limits<std::int16_t>::max();

/// Before and after, for each spatial axis.
Ints explicit_paddings(const Operation& op, const ImageFormat& format) {
  Ints pads = op.attributes().get("explicit_paddings", Ints());
  const auto in_range = [](std::int64_t pad) { return pad >= 0 && pad <= max_extent; };
  require(std::ssize(pads) == 2 * format.rank && std::ranges::all_of(pads, in_range),
          "explicit_paddings must have {} entries from 0 to {}", 2 * format.rank, max_extent);
  if (format.channels_first) std::ranges::rotate(pads.begin() + 2, pads.begin() + 4, pads.end());
  require(pads[0] + pads[1] + pads[pads.size() - 2] + pads.back() == 0,
          "explicit_paddings cannot pad the batch or the channels");
  return {pads.begin() + 2, pads.end() - 2};
}

}  // namespace

ImageFormat ImageFormat::of(const Operation& op) {
  const bool is_3d = op.op().find("3D") != std::string::npos;
  const std::string last = is_3d ? "NDHWC" : "NHWC";
  const std::string name = op.attributes().get("data_format", last);
  if (name == "NCHW_VECT_C") fail(Code::unimplemented, "data_format {} is not supported", name);
  require(name == last || name == (is_3d ? "NCDHW" : "NCHW"), "data_format '{}' is unknown", name);
  return {is_3d ? 5 : 4, name != last};
}

Ints ImageFormat::channels_last(Ints values, std::string_view what) const {
  const auto in_range = [](std::int64_t value) { return value > 0 && value <= max_extent; };
  require(std::ssize(values) == rank && std::ranges::all_of(values, in_range),
          "{} must have {} entries from 1 to {}", what, rank, max_extent);
  if (channels_first) std::ranges::rotate(values.begin() + 1, values.begin() + 2, values.end());
  return values;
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

Ints ImageFormat::spatial(const Ints& values, std::string_view what, Code code) const {
  Ints all = channels_last(values, what);
  if (all.front() != 1 || all.back() != 1) {
    fail(code, "{} over the batch or the channels must be 1", what);
  }
  all.pop_back();
  all.erase(all.begin());
  return all;
}

void Window::slide(const Operation& op, std::int64_t out_channels) {
  const auto& padding = op.attributes().get<std::string>("padding");
  const bool is_explicit = padding == "EXPLICIT";
  require(is_explicit || padding == "SAME" || padding == "VALID", "padding '{}' is unknown",
          padding);
  require(is_explicit || op.attributes().list<std::int64_t>("explicit_paddings").empty(),
          "explicit_paddings must be empty where the padding is {}", padding);
  const Ints pads = is_explicit ? explicit_paddings(op, format) : Ints(2 * size.size());
  output = {input[0]};
  pad_before.reserve(size.size());
  pad_after.reserve(size.size());
  for (int i = 0; i < std::ssize(size); ++i) {
    const std::int64_t extent = input[i + 1];
    const std::int64_t stride = strides[i];
    const std::int64_t reach = ((size[i] - 1) * dilations[i]) + 1;
    pad_before.push_back(pads[2 * i]);
    pad_after.push_back(pads[(2 * i) + 1]);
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
