#include "devices/cpu/onednn/image_partition.hpp"

#include <algorithm>
#include <optional>

namespace troupe::cpu {
namespace {

/// Some lines of one image.
struct LineBand {
  Window window;
  std::int64_t first_input;
  std::int64_t first_output;
};

/// Band number `index` of `count`. Returns nothing if it would be empty, or if a window would lie
/// wholly in its padding.
std::optional<LineBand> line_band(const Window& whole, std::int64_t index, std::int64_t count,
                                  ImagePartition::Lines lines) {
  const std::int64_t stride = whole.strides[0];
  const std::int64_t reach = whole.dilated_size(0);
  const auto top_of = [&](std::int64_t line) { return (line * stride) - whole.pad_before[0]; };
  std::int64_t first_output = whole.output[1] * index / count;
  const std::int64_t last_output = whole.output[1] * (index + 1) / count;
  const std::int64_t first = std::max<std::int64_t>(top_of(first_output), 0);
  std::int64_t last = std::min(top_of(last_output - 1) + reach, whole.input[1]);
  if (lines == ImagePartition::Lines::of_input) {
    last = index + 1 == count ? whole.input[1] : std::min(top_of(last_output), whole.input[1]);
    // Earlier windows reach into its lines too.
    first_output = std::max<std::int64_t>(first_output - ((reach - 1) / stride), 0);
  }
  const std::int64_t before = first - top_of(first_output);
  const std::int64_t after = std::max<std::int64_t>(top_of(last_output - 1) + reach - last, 0);
  if (first >= last || first_output >= last_output || std::max(before, after) >= reach) return {};
  LineBand band{whole, first, first_output};
  band.window.input = whole.input.with(0, 1).with(1, last - first);
  band.window.output = whole.output.with(0, 1).with(1, last_output - first_output);
  band.window.pad_before[0] = before;
  band.window.pad_after[0] = after;
  return band;
}

/// Returns no bands if the images cannot be split in this way.
std::vector<LineBand> line_bands(const Window& whole, std::int64_t count,
                                 ImagePartition::Lines lines) {
  std::vector<LineBand> bands;
  for (std::int64_t i = 0; i < count; ++i) {
    std::optional<LineBand> band = line_band(whole, i, count, lines);
    if (!band) return {};
    bands.push_back(std::move(*band));
  }
  return bands;
}

}  // namespace

ImagePartition ImagePartition::of(const Window& whole, std::int64_t count, Lines lines) {
  ImagePartition cut;
  const auto add = [&](const Window& window, std::int64_t image, std::int64_t input_line,
                       std::int64_t output_line) {
    auto known = std::ranges::find_if(cut.windows, [&](const Window& other) {
      return other.input == window.input && other.output == window.output &&
             other.pad_before == window.pad_before && other.pad_after == window.pad_after;
    });
    if (known == cut.windows.end()) known = cut.windows.insert(known, window);
    const auto offset = [&](const Shape& shape, std::int64_t line) {
      return ((image * shape[1]) + line) * shape.elements(2, shape.rank());
    };
    cut.pieces.push_back({static_cast<std::size_t>(known - cut.windows.begin()),
                          offset(whole.input, input_line), offset(whole.output, output_line)});
  };
  const std::int64_t images = whole.input[0];
  if (images < count && lines != Lines::whole_images) {
    const auto bands =
        line_bands(whole, std::min((count + images - 1) / images, whole.output[1]), lines);
    for (std::int64_t image = 0; image < images; ++image) {
      for (const LineBand& band : bands)
        add(band.window, image, band.first_input, band.first_output);
    }
    if (!bands.empty()) return cut;
  }
  count = std::min(count, images);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t first = images * i / count;
    Window part = whole;
    part.input = whole.input.with(0, (images * (i + 1) / count) - first);
    part.output = whole.output.with(0, part.input[0]);
    add(part, first, 0, 0);
  }
  return cut;
}

}  // namespace troupe::cpu
