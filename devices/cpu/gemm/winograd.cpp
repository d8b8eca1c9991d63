#include "devices/cpu/gemm/winograd.hpp"

#include <algorithm>

#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// The state that all three loop orders share.
class WinogradBase {
 protected:
  explicit WinogradBase(const Window2D& window)
      : winograd_{window},
        depth_(window.in_channels),
        panels_(divide_up(window.out_channels, panel_width)),
        in_step_(winograd_.tile_step(window.in_channels)),
        out_step_(winograd_.tile_step(window.out_channels)),
        zeros_(window.in_channels) {}

  /// The transformed inputs and the sums of some tiles.
  struct Block {
    Range tiles;
    float* inputs;
    float* sums;
  };

  std::int64_t block_floats(std::int64_t tiles) const { return tiles * (in_step_ + out_step_); }

  /// Block number `index` of `count` blocks of nearly equal size.
  Block block(std::int64_t index, std::int64_t count, float* memory) const {
    const Range tiles = shard_of(winograd_.tiles(), index, count);
    return {tiles, memory, memory + ((tiles.last - tiles.first) * in_step_)};
  }

  /// `filter` holds only `panels`.
  void multiply_at(std::int64_t point, const Block& block, const float* filter, Range panels,
                   const float* next) const {
    const std::int64_t count = block.tiles.last - block.tiles.first;
    const std::int64_t columns = winograd_.window.out_channels;
    const std::int64_t first = panels.first * panel_width;
    multiply({GemmRows::of_matrix(block.inputs + (point * depth_), {count, in_step_}, {depth_, 1}),
              Panels::packed(filter, depth_), std::min(panels.last * panel_width, columns) - first,
              block.sums + (point * columns) + first, out_step_},
             {0, count}, {0, panels.last - panels.first}, next);
  }

  Winograd winograd_;
  std::int64_t depth_;
  std::int64_t panels_;
  std::int64_t in_step_;
  std::int64_t out_step_;
  std::vector<float> zeros_;
};

/// Each thread takes a few tiles through all stages, while they are in its cache.
class TileBlocked : protected WinogradBase {
 protected:
  using WinogradBase::WinogradBase;

  std::int64_t filter_floats() const { return Winograd::points * point_step(); }
  std::int64_t tiles_floats(int threads) const { return threads * block_floats(max_tiles); }

  void transform(const float* panels, float* filter, int threads) const {
    for_each_task(threads, Winograd::span, [&](std::int64_t row, int) {
      transform_filter(winograd_, panels, row, {0, panels_},
                       filter + (row * Winograd::span * point_step()));
    });
  }

  void apply(const float* filter, const Algorithm::Call& call) const {
    const auto filter_at = [&](std::int64_t point) { return filter + (point * point_step()); };
    const std::int64_t blocks =
        divide_up(winograd_.tiles(), max_tiles * call.threads) * call.threads;
    for_each_task(call.threads, blocks, [&](std::int64_t i, int shard) {
      const Block own = block(i, blocks, call.scratch + tiles_floats(shard));
      transform_input(winograd_, call.input, zeros_.data(), own.inputs, own.tiles);
      for (std::int64_t point = 0; point < Winograd::points; ++point) {
        multiply_at(point, own, filter_at(point), {0, panels_},
                    filter_at((point + 1) % Winograd::points));
      }
      transform_output(winograd_, own.sums, call.out, call.post_ops, own.tiles);
    });
  }

 private:
  static constexpr std::int64_t max_tiles = 5 * tile_rows;

  std::int64_t point_step() const { return winograd_.point_step(panels_); }
};

/// Only a small filter is kept transformed, because that takes 16/9 of its memory.
class PretransformedFilter final : public Algorithm, TileBlocked {
 public:
  explicit PretransformedFilter(const Window2D& window) : TileBlocked(window) {}

  Fingerprint layout() const override {
    return layout_key("Winograd", {winograd_.window.out_channels});
  }
  std::int64_t packed_floats() const override { return filter_floats(); }
  std::int64_t scratch_floats(int threads) const override {
    return std::max(tiles_floats(threads), filter_floats());
  }

  void pack(const float* weights, float* packed, float* scratch, int threads) const override {
    const std::int64_t columns = winograd_.window.out_channels;
    pack_panels(weights, {9 * depth_, columns}, {columns, 1}, scratch, threads);
    transform(scratch, packed, threads);
  }

  void run(const Call& call) const override { apply(call.packed, call); }
};

/// Transforms the whole filter in each call, which is amortised over many tiles.
class FilterTransformedPerCall final : public PanelAlgorithm, TileBlocked {
 public:
  explicit FilterTransformedPerCall(const Window2D& window)
      : PanelAlgorithm(window), TileBlocked(window) {}

  std::int64_t scratch_floats(int threads) const override {
    return tiles_floats(threads) + filter_floats();
  }

  void run(const Call& call) const override {
    float* filter = call.scratch + tiles_floats(call.threads);
    transform(call.packed, filter, call.threads);
    apply(filter, call);
  }
};

/// Each thread transforms a part of the filter at a time, and applies it to many tiles.
class FilterBlocked final : public PanelAlgorithm, WinogradBase {
 public:
  explicit FilterBlocked(const Window2D& window)
      : PanelAlgorithm(window),
        WinogradBase(window),
        blocks_(divide_up(winograd_.tiles(), max_tiles)) {}

  std::int64_t scratch_floats(int threads) const override {
    return block_floats(divide_up(winograd_.tiles(), blocks_)) +
           (threads * Winograd::span * winograd_.point_step(part_panels));
  }

  void run(const Call& call) const override {
    for (std::int64_t i = 0; i < blocks_; ++i) run_block(call, block(i, blocks_, call.scratch));
  }

 private:
  static constexpr std::int64_t max_tiles = 40 * tile_rows;
  static constexpr std::int64_t part_panels = 4;

  void run_block(const Call& call, const Block& all) const {
    const std::int64_t start = all.tiles.first;
    const std::int64_t count = all.tiles.last - start;
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      transform_input(winograd_, call.input, zeros_.data(), all.inputs + (first * in_step_),
                      {start + first, start + last});
    });
    const std::int64_t parts = divide_up(panels_, part_panels) * Winograd::span;
    for_each_task(call.threads, parts, [&](std::int64_t part, int shard) {
      const std::int64_t row = part % Winograd::span;
      const std::int64_t first = part / Winograd::span * part_panels;
      const Range panels{first, std::min(first + part_panels, panels_)};
      float* filter = call.scratch + scratch_floats(shard);
      transform_filter(winograd_, call.packed, row, panels, filter);
      for (std::int64_t x = 0; x < Winograd::span; ++x) {
        multiply_at((row * Winograd::span) + x, all,
                    filter + (x * winograd_.point_step(panels.last - first)), panels, nullptr);
      }
    });
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      transform_output(winograd_, all.sums + (first * out_step_), call.out, call.post_ops,
                       {start + first, start + last});
    });
  }

  std::int64_t blocks_;
};

}  // namespace

AlgorithmPtr winograd_algorithm(const Window2D& window) {
  // With fewer channels or tiles, the transforms dominate.
  constexpr std::int64_t min_channels = 24;
  constexpr std::int64_t min_tiles = 40;
  // Such a filter takes 1 MiB once it is transformed.
  constexpr std::int64_t max_kept_pairs = 1 << 14;
  const auto fits = [](const Window2D::Axis& axis) { return axis.size == 3 && axis.stride == 1; };
  const auto suffice = [&](std::int64_t count) {
    return count >= min_channels && count % lanes == 0;
  };
  const std::int64_t tiles = Winograd{window}.tiles();
  const std::int64_t outputs = window.images * window.y.output * window.x.output;
  if (!fits(window.y) || !fits(window.x) || !suffice(window.in_channels) ||
      !suffice(window.out_channels) || tiles < min_tiles ||
      tiles * Winograd::points >= outputs * 7) {
    return nullptr;
  }
  const std::int64_t pairs = window.in_channels * window.out_channels;
  if (pairs <= max_kept_pairs) return std::make_unique<PretransformedFilter>(window);
  if (pairs <= 4 * max_kept_pairs && tiles >= 5 * min_tiles) {
    return std::make_unique<FilterTransformedPerCall>(window);
  }
  return std::make_unique<FilterBlocked>(window);
}

}  // namespace troupe::cpu::avx
