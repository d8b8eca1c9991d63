#include "devices/ops/window.hpp"

#include <algorithm>
#include <limits>

#include "messages/fail.hpp"

namespace troupe {
namespace {

// Keeps the arithmetic below, and oneDNN's own in 32 bits, from overflowing.
constexpr std::int64_t max_extent = std::numeric_limits<std::int16_t>::max();

Ints explicit_paddings(const Operation& op) {
  const auto& pads = op.attributes().get<Ints>("explicit_paddings");
  const auto in_range = [](std::int64_t pad) { return pad >= 0 && pad <= max_extent; };
  require(pads.size() == 8 && std::ranges::all_of(pads, in_range) &&
              pads[0] + pads[1] + pads[6] + pads[7] == 0,
          "explicit_paddings must have 8 entries from 0 to {}, and pad height and width only",
          max_extent);
  return pads;
}

}  // namespace

Window::Pair Window::spatial(const Ints& values, std::string_view attribute) {
  const auto in_range = [](std::int64_t value) { return value > 0 && value <= max_extent; };
  require(values.size() == 4 && std::ranges::all_of(values, in_range),
          "{} must have 4 entries from 1 to {}", attribute, max_extent);
  if (values[0] != 1 || values[3] != 1) {
    fail(Code::unimplemented, "{} over the batch or the channels is not supported", attribute);
  }
  return {values[1], values[2]};
}

Window Window::of(const Operation& op, const Shape& input, Pair size, std::int64_t out_channels) {
  op.require_channels_last();
  require(input.rank() == 4, "images must have 4 dimensions, got shape {}", input);
  const Attributes& attributes = op.attributes();
  Window window{.input = input,
                .output = {input[0]},
                .size = size,
                .strides = spatial(attributes.get<Ints>("strides"), "strides"),
                .dilations = spatial(attributes.get("dilations", Ints{1, 1, 1, 1}), "dilations")};
  const auto& padding = attributes.get<std::string>("padding");
  for (int i = 0; i < 2; ++i) {
    const std::int64_t extent = input[i + 1];
    const std::int64_t stride = window.strides[i];
    const std::int64_t reach = ((size[i] - 1) * window.dilations[i]) + 1;
    if (padding == "SAME") {
      const std::int64_t places = (extent + stride - 1) / stride;
      const auto total = std::max<std::int64_t>(((places - 1) * stride) + reach - extent, 0);
      window.pad_before[i] = total / 2;
      window.pad_after[i] = total - (total / 2);
    } else if (padding == "EXPLICIT") {
      const Ints pads = explicit_paddings(op);
      window.pad_before[i] = pads[(2 * i) + 2];
      window.pad_after[i] = pads[(2 * i) + 3];
    } else {
      require(padding == "VALID", "padding '{}' is unknown", padding);
    }
    const std::int64_t padded = window.pad_before[i] + extent + window.pad_after[i];
    const std::int64_t places = (padded - reach + stride) / stride;
    require(places >= 0, "a window of {} does not fit images of shape {}", reach, input);
    window.output.push_back(places);
  }
  window.output.push_back(out_channels);
  return window;
}

}  // namespace troupe
