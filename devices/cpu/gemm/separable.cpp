#include <algorithm>
#include <cstring>

#include "devices/cpu/gemm/algorithm.hpp"
#include "devices/cpu/gemm/convolution_geometry.hpp"
#include "devices/cpu/gemm/packed_weights.hpp"
#include "devices/cpu/support/pipeline.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/nn/fused.hpp"
#include "messages/support/fail.hpp"

// Each thread takes a band of lines through all layers, so that the wide images between them never
// leave its level-2 cache.
namespace troupe::cpu::avx {
namespace {

/// The size of a band of the depthwise layer's input.
constexpr std::int64_t band_floats = 24 << 10;
/// With fewer pixels, a GEMM spends its time reading the weights.
constexpr std::int64_t min_band_pixels = 7 * tile_rows;
/// The weights must stay in the cache too.
constexpr std::int64_t max_weights = 120 << 10;

/// A convolution's geometry, restricted to some output lines of one image.
struct Band {
  Band(const Window2D& whole, Range lines) : window(whole) {
    const auto& [height, output, size, stride, pad_before] = whole.y;
    const std::int64_t top = (lines.first * stride) - pad_before;
    input = {std::max<std::int64_t>(top, 0),
             std::min(((lines.last - 1) * stride) - pad_before + size, height)};
    window.images = 1;
    window.y = {input.last - input.first, lines.last - lines.first, size, stride,
                input.first - top};
  }

  Window2D window;
  Range input{};
};

struct Layer {
  Window2D window;
  Tensor weights;
  Tensor bias;
  Epilogue epilogue;

  std::int64_t in_line() const { return window.x.input * window.in_channels; }
  std::int64_t out_line() const { return window.x.output * window.out_channels; }
  const float* packed() const { return static_cast<const float*>(weights.data()); }
  PostOps finish(const float* residual) const {
    return post_ops_of(epilogue, epilogue.bias ? bias.values<float>().data() : nullptr, residual);
  }

  /// `input` starts at the band's first line.
  void convolve(const Band& band, const float* input, float* buffer, float* out,
                const float* residual = nullptr) const {
    const PaddedImages images(band.window);
    const GemmRows rows = images.windows(images.pad(input, 1, buffer, 1));
    multiply_all({rows, Panels::packed(packed(), rows.depth()), window.out_channels, out,
                  window.out_channels, finish(residual)},
                 band.window.y.output * window.x.output, 1);
  }
};

/// `filter` is the depthwise layer. The head comes before it, and the tail after.
template <class T>
struct Layers {
  std::optional<T> head;
  std::optional<T> filter;
  std::optional<T> tail;
};

Layers<Operation> layers_of(const Operation& op) {
  Layers<Operation> layers;
  for (Operation& layer : Separable::layers_of(op)) {
    auto& plain = layers.filter ? layers.tail : layers.head;
    (layer.op() == "Conv2D" ? plain : layers.filter) = std::move(layer);
  }
  return layers;
}

Layer prepare(const Operation& op, const Convolution& geometry) {
  Layer layer{.window = window_2d_of(geometry.window).value(),
              .epilogue = Epilogue::of(op.attributes())};
  if (layer.epilogue.bias) layer.bias = op.value(Epilogue::bias_input);
  const std::int64_t columns = layer.window.out_channels;
  const std::int64_t count = op.shape(1).elements();
  const std::int64_t depth = count / columns;
  layer.weights = geometry.groups > 1
                      ? packed_weights(op, layout_key("depthwise", {}), count,
                                       [&](auto from, auto to) { std::copy_n(from, count, to); })
                      : packed_weights(op, layout_key("panels", {columns}),
                                       packed_floats(depth, columns), [&](auto from, auto to) {
                                         pack_panels(from, {depth, columns}, {columns, 1}, to, 1);
                                       });
  return layer;
}

class SeparableKernel final : public Kernel {
 public:
  SeparableKernel(const Layers<Operation>& layers, const Convolution& filter)
      : filter_(prepare(*layers.filter, filter)) {
    if (layers.head) head_ = prepare(*layers.head, Convolution::of(*layers.head));
    if (layers.tail) tail_ = prepare(*layers.tail, Convolution::of(*layers.tail));
    const auto& [images, y, x, channels, out_channels] = filter_.window;
    lines_ = std::max(band_floats / (filter_.in_line() * y.stride),
                      divide_up(min_band_pixels, x.output));
    lines_ = std::min(lines_, y.output);
    const std::int64_t input_lines = ((lines_ - 1) * y.stride) + y.size;
    wide_floats_ = head_ ? input_lines * filter_.in_line() : 0;
    std::int64_t temporary_floats = tail_ ? lines_ * filter_.out_line() : 0;
    if (head_) {
      const Window2D::Axis& axis = head_->window.y;
      const std::int64_t padded_lines = ((input_lines - 1) * axis.stride) + axis.size;
      temporary_floats =
          std::max(temporary_floats, padded_lines * PaddedImages(head_->window).line_step());
    }
    thread_floats_ = packed_floats(1, wide_floats_ + temporary_floats);
    needs_.scratch_bytes = planned_threads() * thread_floats_ * sizeof(float);
  }

  void run(const KernelCall& call) const override {
    const std::int64_t height = filter_.window.y.output;
    const std::int64_t total = filter_.window.images * height;
    parallel_for(call.threads, call.threads, [&](std::int64_t thread, std::int64_t end) {
      float* buffer = reinterpret_cast<float*>(call.scratch) + (thread * thread_floats_);
      const std::int64_t last = total * end / call.threads;
      for (std::int64_t line = total * thread / call.threads; line < last;) {
        const std::int64_t top = line % height;
        const std::int64_t count = std::min(height - top, last - line);
        run_lines(call, line / height, {top, top + count}, buffer);
        line += count;
      }
    });
  }

 private:
  /// `wide` holds the head's output lines. The memory after it holds the head's padded input, and
  /// then the tail's input.
  void run_lines(const KernelCall& call, std::int64_t image, Range lines, float* wide) const {
    const Layer& first = head_ ? *head_ : filter_;
    const Layer& last = tail_ ? *tail_ : filter_;
    const float* input = call.input<float>(0) + (image * first.window.y.input * first.in_line());
    float* temporary = wide + wide_floats_;
    const std::int64_t count = lines.last - lines.first;
    const std::int64_t bands = divide_up(count, lines_);
    Range held{0, 0};
    for (std::int64_t i = 0; i < bands; ++i) {
      const Range own{lines.first + (count * i / bands), lines.first + (count * (i + 1) / bands)};
      const Band band(filter_.window, own);
      if (head_)
        compute_head_lines(input, std::exchange(held, band.input), band.input, wide, temporary);
      const std::int64_t offset = ((image * last.window.y.output) + own.first) * last.out_line();
      float* out = call.output<float>() + offset;
      const float* residual = last.epilogue.residual ? call.input<float>(1) + offset : nullptr;
      depthwise(band.window, head_ ? wide : input + (band.input.first * filter_.in_line()),
                filter_.packed(), tail_ ? temporary : out,
                filter_.finish(tail_ ? nullptr : residual), {0, band.window.y.output});
      if (tail_) tail_->convolve({tail_->window, own}, temporary, nullptr, out, residual);
    }
  }

  /// Makes `wide` hold the head's `wanted` lines, of which it may hold some already.
  void compute_head_lines(const float* image, Range held, Range wanted, float* wide,
                          float* buffer) const {
    const std::int64_t line = filter_.in_line();
    const std::int64_t kept = std::max<std::int64_t>(held.last - wanted.first, 0);
    if (kept > 0)
      std::memmove(wide, wide + ((wanted.first - held.first) * line), kept * line * sizeof(float));
    if (wanted.first + kept == wanted.last) return;
    const Band band(head_->window, {wanted.first + kept, wanted.last});
    head_->convolve(band, image + (band.input.first * head_->in_line()), buffer,
                    wide + (kept * line));
  }

  std::optional<Layer> head_;
  Layer filter_;
  std::optional<Layer> tail_;
  /// The most output lines in a band.
  std::int64_t lines_ = 0;
  std::int64_t wide_floats_ = 0;
  std::int64_t thread_floats_ = 0;
};

std::optional<Window2D> plain_window(const Operation& op, bool is_depthwise) {
  const Convolution geometry = Convolution::of(op);
  const std::optional<Window2D> window = window_2d_of(geometry.window);
  const bool suits = window && !geometry.window.format.channels_first &&
                     op.shape(0).elements() > 0 &&
                     (is_depthwise ? has_depthwise_loop(geometry) : geometry.groups == 1);
  return suits ? window : std::nullopt;
}

/// Runs the layers one by one, for images with too few lines to share between the threads.
KernelPtr layer_by_layer(const Operation& op) {
  Pipeline pipeline(op);
  Pipeline::Array images = pipeline.input(0);
  for (const Operation& layer : Separable::layers_of(op)) {
    Pipeline::Arrays inputs{images};
    const Epilogue epilogue = Epilogue::of(layer.attributes());
    for (int i = 1; i < layer.input_count(); ++i) {
      inputs.push_back(i == epilogue.residual_input() ? pipeline.input(1)
                                                      : pipeline.constant(layer.value(i)));
    }
    images = pipeline.temporary(layer.output());
    pipeline.add(prepare_kernel(layer), inputs, {images});
  }
  return pipeline.finish(images);
}

}  // namespace

bool suits_separable(const Operation& op) {
  const auto [head, filter, tail] = layers_of(op);
  if (!plain_window(*filter, true)) return false;
  std::int64_t weights = 0;
  if (head) {
    // A wider window over many channels is better left to Winograd.
    const std::optional<Window2D> first = plain_window(*head, false);
    if (!first || (first->y.size * first->x.size > 1 && first->in_channels >= lanes)) return false;
    weights += head->shape(1).elements();
  }
  if (tail) {
    const std::optional<Window2D> last = plain_window(*tail, false);
    if (!last || last->y.size * last->x.size * last->y.stride * last->x.stride > 1) return false;
    weights += tail->shape(1).elements();
  }
  return weights <= max_weights;
}

KernelPtr separable(const Operation& op) {
  const Layers<Operation> layers = layers_of(op);
  // Images with more channels would make it a grouped convolution.
  require(!layers.head || op.shape(0)[3] == layers.head->shape(1)[2],
          "images of shape {} do not fit its first layer", op.shape(0));
  const Convolution filter = Convolution::of(*layers.filter);
  const auto [images, y, x, channels, out_channels] = window_2d_of(filter.window).value();
  // Where two threads' bands meet, both compute the head's overlapping lines.
  const std::int64_t overlap = layers.head ? y.size - y.stride : 0;
  const int threads = planned_threads();
  if (images * y.input < 3 * overlap * threads || images * y.output < 3 * threads) {
    return layer_by_layer(op);
  }
  return std::make_unique<SeparableKernel>(layers, filter);
}

}  // namespace troupe::cpu::avx
