#include "devices/cpu/nn/windows.hpp"

#include "devices/cpu/support/pipeline.hpp"
#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu {
namespace {

/// Appends the taps of the window at `place`, from `axis` on. `outer` is the tap so far.
void collect_taps(const Window& window, const std::array<std::int64_t, 3>& place, int axis,
                  Tap outer, std::vector<Tap>& taps) {
  if (axis == std::ssize(window.size)) return taps.push_back(outer);
  const std::int64_t extent = window.input[axis + 1];
  const std::int64_t size = window.size[axis];
  const std::int64_t gap = window.dilations[axis];
  const std::int64_t start = (place[axis] * window.strides[axis]) - window.pad_before[axis];
  for (std::int64_t i = start < 0 ? (gap - 1 - start) / gap : 0;
       i < size && start + (i * gap) < extent; ++i) {
    const Tap tap{(outer.index * size) + i, (outer.pixel * extent) + start + (i * gap)};
    collect_taps(window, place, axis + 1, tap, taps);
  }
}

/// Reads an array of [batch, rows, columns] with the last two swapped.
StridedView transposed(std::int64_t batch, std::int64_t rows, std::int64_t columns) {
  StridedView view;
  view.push_back(batch, rows * columns);
  view.push_back(columns, 1);
  view.push_back(rows, columns);
  return view;
}

}  // namespace

void for_each_window(const Window& window, int threads, Writes writes,
                     FunctionRef<void(std::int64_t, Taps)> body) {
  const int axes = static_cast<int>(window.size.size());
  if (window.output.elements() == 0) return;
  // Windows overlap, so a thread that writes to its taps takes whole images.
  const std::int64_t unit = writes == Writes::taps ? window.output.elements(1, axes + 1) : 1;
  parallel_for(threads, window.output_pixels() / unit, [&](std::int64_t first, std::int64_t last) {
    std::vector<Tap> taps;
    for (std::int64_t pixel = first * unit; pixel < last * unit; ++pixel) {
      check_cancelled();
      std::array<std::int64_t, 3> place{};
      std::int64_t image = pixel;
      for (int axis = axes - 1; axis >= 0; --axis) {
        place[axis] = image % window.output[axis + 1];
        image /= window.output[axis + 1];
      }
      taps.clear();
      collect_taps(window, place, 0, {0, image}, taps);
      body(pixel, taps);
    }
  });
}

KernelPtr in_format(const Operation& op, const ImageFormat& format, KernelPtr kernel,
                    const std::vector<int>& images, bool outputs_images) {
  if (!format.channels_first) return kernel;
  Pipeline pipeline(op);
  Pipeline::Arrays inputs = pipeline.inputs();
  for (const int i : images) {
    const Shape& shape = op.shape(i);
    inputs[i] =
        pipeline.gather(inputs[i], transposed(shape[0], shape[1], shape.elements(2, shape.rank())),
                        format.channels_last(shape));
  }
  const Pipeline::Array result = pipeline.temporary(op.output());
  pipeline.add(std::move(kernel), inputs, {result});
  if (!outputs_images) return pipeline.finish(result);
  const Shape& shape = op.output().shape;
  return pipeline.finish(pipeline.gather(
      result, transposed(shape[0], shape.elements(2, shape.rank()), shape[1]), shape));
}

}  // namespace troupe::cpu
