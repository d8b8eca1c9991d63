#include "devices/cpu/gemm/algorithm.hpp"

#include <algorithm>
#include <cstring>

#include "devices/cpu/gemm/packed_weights.hpp"
#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// Weights that each thread can keep in its level-2 cache.
constexpr std::int64_t max_cached_floats = 104 << 10;

float* floats_of(std::byte* memory) {
  return reinterpret_cast<float*>(memory);
}

class PackedWeightsKernel final : public Kernel {
 public:
  PackedWeightsKernel(const Operation& op, AlgorithmPtr algorithm, int data_input)
      : algorithm_(std::move(algorithm)),
        epilogue_(Epilogue::of(op.attributes())),
        data_input_(data_input) {
    const int threads = planned_threads();
    needs_.scratch_bytes = algorithm_->scratch_floats(threads) * sizeof(float);
    if (epilogue_.residual) needs_.reusable_input = epilogue_.residual_input();
    if (op.constant(1) != nullptr) {
      packed_ = packed_weights(
          op, algorithm_->layout(), algorithm_->packed_floats(),
          [&](auto from, auto to) {
            algorithm_->pack(from, to, floats_of(Buffer::allocate(needs_.scratch_bytes)->data()),
                             threads);
          },
          algorithm_->panel_depth());
      needs_.prepacked_input = 1;
    } else {
      packed_offset_ = Buffer::aligned_size(needs_.scratch_bytes);
      needs_.scratch_bytes = packed_offset_ + (algorithm_->packed_floats() * sizeof(float));
    }
  }

  void run(const KernelCall& call) const override {
    float* scratch = floats_of(call.scratch);
    const auto* packed = static_cast<const float*>(packed_.data());
    if (packed == nullptr) {
      float* buffer = floats_of(call.scratch + packed_offset_);
      algorithm_->pack(call.input<float>(1), buffer, scratch, call.threads);
      packed = buffer;
    }
    const PostOps post_ops =
        post_ops_of(epilogue_, epilogue_.bias ? call.input<float>(Epilogue::bias_input) : nullptr,
                    epilogue_.residual ? call.input<float>(epilogue_.residual_input()) : nullptr);
    algorithm_->run({call.input<float>(data_input_), packed, call.output<float>(), post_ops,
                     scratch, call.threads});
  }

 private:
  AlgorithmPtr algorithm_;
  Epilogue epilogue_;
  int data_input_;
  Tensor packed_;
  std::size_t packed_offset_ = 0;
};

/// `first` is the panel's first element.
void pack_panel(const float* first, Stride rows, Stride columns, float* panel) {
  if (columns.count == panel_width && columns.step == 1) {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      std::memcpy(panel + (row * panel_width), first + (row * rows.step),
                  panel_width * sizeof(float));
    }
    return;
  }
  if (columns.count < panel_width) std::fill_n(panel, rows.count * panel_width, 0);
  for (std::int64_t column = 0; column < columns.count; ++column) {
    const float* from = first + (column * columns.step);
#pragma GCC unroll 4
    for (std::int64_t row = 0; row < rows.count; ++row) {
      panel[(row * panel_width) + column] = from[row * rows.step];
    }
  }
}

/// How many ways to split the panels. The rows are split `threads` divided by that many ways.
std::int64_t choose_panel_shards(std::int64_t rows, std::int64_t panels, int threads) {
  // Loading an element of an operand takes about as long as this many multiply-adds.
  constexpr std::int64_t fetch_cost = 8;
  const auto cost = [&](std::int64_t shards) {
    const std::int64_t height = divide_up(rows, threads / shards);
    const std::int64_t width = divide_up(panels, shards) * panel_width;
    return (height * width) + (fetch_cost * (height + width));
  };
  std::int64_t best = 1;
  for (std::int64_t shards = 2; shards <= threads; ++shards) {
    if (threads % shards == 0 && cost(shards) < cost(best)) best = shards;
  }
  return best;
}

/// Multiplies in blocks of about 10 ms, and checks for cancellation between them.
void multiply_in_blocks(const Gemm& gemm, Range rows, Range panels) {
  constexpr std::int64_t max_block_work = 400'000'000;
  constexpr std::int64_t row_unit = 36 * tile_rows;
  const std::int64_t panel_work = std::max<std::int64_t>(gemm.left.depth(), 1) * panel_width;
  const std::int64_t row_work = panel_work * (panels.last - panels.first);
  check_cancelled();
  if (row_work * (rows.last - rows.first) <= max_block_work) return multiply(gemm, rows, panels);
  const std::int64_t height =
      std::min(divide_up(max_block_work, row_work * row_unit) * row_unit, rows.last - rows.first);
  const std::int64_t width = divide_up(max_block_work, height * panel_work);
  for (std::int64_t top = rows.first; top < rows.last; top += height) {
    for (std::int64_t panel = panels.first; panel < panels.last; panel += width) {
      multiply(gemm, {top, std::min(top + height, rows.last)},
               {panel, std::min(panel + width, panels.last)});
      check_cancelled();
    }
  }
}

}  // namespace

PostOps post_ops_of(const Epilogue& epilogue, const float* bias, const float* residual) {
  PostOps post_ops{bias, residual};
  if (epilogue.activation != Epilogue::Activation::none) post_ops.lowest = 0;
  if (epilogue.activation == Epilogue::Activation::relu6) post_ops.highest = 6;
  return post_ops;
}

Fingerprint layout_key(std::string_view name, std::initializer_list<std::int64_t> numbers) {
  Fingerprinter layout;
  layout.add_text(name);
  for (const std::int64_t number : numbers) layout.add(number);
  return layout.finish();
}

KernelPtr kernel_of(const Operation& op, AlgorithmPtr algorithm, int data_input) {
  return std::make_unique<PackedWeightsKernel>(op, std::move(algorithm), data_input);
}

void pack_panels(const float* matrix, Stride rows, Stride columns, float* packed, int threads) {
  // A band of rows stays in the cache while each panel takes its part.
  constexpr std::int64_t band = 64;
  const std::int64_t panels = divide_up(columns.count, panel_width);
  parallel_for(threads, panels, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t top = 0; top < rows.count; top += band) {
      for (std::int64_t column = first * panel_width; column < last * panel_width;
           column += panel_width) {
        pack_panel(matrix + (top * rows.step) + (column * columns.step),
                   {std::min(band, rows.count - top), rows.step},
                   {std::min(panel_width, columns.count - column), columns.step},
                   packed + (column * rows.count) + (top * panel_width));
      }
    }
  });
}

void multiply_all(const Gemm& gemm, std::int64_t rows, int threads) {
  const std::int64_t panels = divide_up(gemm.columns, panel_width);
  if (threads == 1) return multiply_in_blocks(gemm, {0, rows}, {0, panels});
  // Sharding by rows keeps a thread's results in its own cache for the next kernel.
  const bool splits_rows = rows >= 2 * tile_rows * threads &&
                           packed_floats(gemm.left.depth(), gemm.columns) <= max_cached_floats;
  const std::int64_t across = splits_rows ? 1 : choose_panel_shards(rows, panels, threads);
  parallel_for(threads, threads, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      multiply_in_blocks(gemm, shard_of(rows, i / across, threads / across),
                         shard_of(panels, i % across, across));
    }
  });
}

}  // namespace troupe::cpu::avx
