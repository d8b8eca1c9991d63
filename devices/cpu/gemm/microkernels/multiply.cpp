#include <algorithm>
#include <cmath>
#include <utility>

#include "devices/cpu/gemm/microkernels/vectors.hpp"

namespace troupe::cpu::avx::TROUPE_LOOPS {
namespace {

/// A block of rows is multiplied by each panel in turn, and stays in the L2 cache meanwhile.
constexpr std::int64_t max_block_rows = 36 * tile_rows;
constexpr std::int64_t min_block_rows = 9 * tile_rows;
constexpr std::int64_t block_floats = 48 << 10;
/// A right operand of up to this size stays in the L2 cache itself, and the output is then written
/// row by row.
constexpr std::int64_t max_resident_floats = 40 << 10;
/// This many tiles share the prefetching of the next panel.
constexpr std::int64_t fetching_tiles = 4;
/// The vectors across a tile, whose sums take three quarters of the registers.
constexpr int max_width = lanes / 4;
constexpr std::int64_t tile_panels = max_width * lanes / panel_width;

struct Tile {
  const float* const* rows;
  const float* panel;
  const float* fetch;
  std::int64_t column;
  /// The offset of the tile's first element in the output.
  std::int64_t offset;
  /// The prefetch distance in the output.
  std::int64_t ahead;
};

template <int height, int width>
using Sums = std::array<std::array<Vector, width>, height>;

/// The stride between a tile's vectors in the right operand.
std::int64_t vector_step(const Panels& right) {
  return lanes < panel_width ? lanes : right.panel_step;
}

template <int height, int width>
TROUPE_AVX_INLINE void accumulate(Sums<height, width>& sums,
                                  const std::array<const float*, height>& rows, std::int64_t index,
                                  const float* panel, std::int64_t step) {
  std::array<Vector, width> right;
#pragma GCC unroll 4
  for (int j = 0; j < width; ++j) right[j] = load(panel + (j * step));
#pragma GCC unroll 6
  for (int i = 0; i < height; ++i) {
    const Vector left = splat(rows[i][index]);
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j) sums[i][j] = multiply_add(left, right[j], sums[i][j]);
  }
}

/// The counterpart of PartialVector, for a row that ends with a full vector.
struct FullVector {
  TROUPE_AVX_INLINE static Vector load(const float* from) { return TROUPE_LOOPS::load(from); }
  TROUPE_AVX_INLINE static void store(Vector vector, float* to) { TROUPE_LOOPS::store(vector, to); }
};

template <int height, int width, class Last>
TROUPE_AVX_INLINE void add_rows(Sums<height, width>& sums, const float* row, std::int64_t step,
                                const Last& last) {
#pragma GCC unroll 6
  for (int i = 0; i < height; ++i, row += step) {
#pragma GCC unroll 4
    for (int j = 0; j < width - 1; ++j) sums[i][j] += load(row + (j * lanes));
    sums[i][width - 1] += last.load(row + ((width - 1) * lanes));
  }
}

/// Tests each post-op once per tile, not once per vector as `apply_post_ops` does. At a depth of
/// 16, those tests would take as long as the multiplication.
template <int height, int width, class Last>
TROUPE_AVX_INLINE void store_tile(const Gemm& gemm, const Tile& tile, Sums<height, width>& sums,
                                  const Last& last) {
  const auto [bias, residual, lowest, highest] = gemm.post_ops;
  const std::int64_t out_step = gemm.out_step;
  if (bias != nullptr) add_rows<height, width>(sums, bias + tile.column, 0, last);
  if (residual != nullptr) add_rows<height, width>(sums, residual + tile.offset, out_step, last);
  if (std::isfinite(lowest)) {
#pragma GCC unroll 24
    for (int i = 0; i < height * width; ++i) {
      Vector& sum = sums[i / width][i % width];
      sum = clamped(sum, lowest, highest);
    }
  }
  float* out = gemm.out + tile.offset;
  const std::int64_t ahead = tile.ahead;
#pragma GCC unroll 6
  for (int i = 0; i < height; ++i, out += out_step) {
    // A store that misses the cache holds up all that follow it.
#pragma GCC unroll 4
    for (int j = 0; j < width * lanes; j += panel_width) __builtin_prefetch(out + ahead + j);
#pragma GCC unroll 4
    for (int j = 0; j < width - 1; ++j) store(sums[i][j], out + (j * lanes));
    last.store(sums[i][width - 1], out + ((width - 1) * lanes));
  }
}

template <int height, int width>
TROUPE_AVX void multiply_tile(const Gemm& gemm, const Tile& tile) {
  // In a small tile, it takes several sets of sums to hide the latency of a multiply-add.
  constexpr int sets = std::min<int>(divide_up(8, height * width), 4);
  std::array<Sums<height, width>, sets> sums{};
  std::array<const float*, height> rows;
#pragma GCC unroll 6
  for (int i = 0; i < height; ++i) rows[i] = tile.rows[i];
  const auto [length, step] = gemm.left.elements;
  const std::int64_t row_step = gemm.right.row_step;
  const std::int64_t across = vector_step(gemm.right);
  const float* panel = tile.panel;
  const float* fetch = tile.fetch;
  const std::int64_t* starts = gemm.left.segment_starts;
  for (std::int64_t segment = 0; segment < gemm.left.segments.count; ++segment) {
    std::int64_t index = starts != nullptr ? starts[segment] : segment * gemm.left.segments.step;
    const std::int64_t end = index + (length * step);
    // Constant steps save a fifth of the instructions, which counts on a core that is shared.
    if (step == 1 && row_step == panel_width) {
      for (; index + fetching_tiles <= end; index += fetching_tiles) {
#pragma GCC unroll 4
        for (int i = 0; i < fetching_tiles; ++i, panel += panel_width) {
          accumulate<height, width>(sums[i % sets], rows, index + i, panel, across);
        }
#pragma GCC unroll 4
        for (int j = 0; j < width; j += panel_width / lanes)
          __builtin_prefetch(fetch + (j * across), 0, 2);
        fetch += panel_width;
      }
    }
#pragma GCC unroll 2
    for (; index != end; index += step, panel += row_step) {
      accumulate<height, width>(sums[0], rows, index, panel, across);
    }
  }
#pragma GCC unroll 24
  for (int i = height * width; i < sets * height * width; ++i) {
    sums[0][i / width % height][i % width] +=
        sums[i / width / height][i / width % height][i % width];
  }
  const std::int64_t in_last = gemm.columns - tile.column - ((width - 1) * lanes);
  if (in_last >= lanes) return store_tile<height, width>(gemm, tile, sums[0], FullVector());
  store_tile<height, width>(gemm, tile, sums[0], PartialVector(static_cast<int>(in_last)));
}

template <int... index>
constexpr auto list_tiles(std::integer_sequence<int, index...> /*all*/) {
  return std::array{multiply_tile<(index % tile_rows) + 1, (index / tile_rows) + 1>...};
}

/// Indexed by width, and then by height.
constexpr auto tile_kernels = list_tiles(std::make_integer_sequence<int, max_width * tile_rows>());

/// Walks the starts of an operand's rows.
class RowCursor {
 public:
  RowCursor(const GemmRows& rows, std::int64_t row) : rows_(&rows), pixel_(row) {
    if (row < rows.pixels.count) return;
    pixel_ = row % rows.pixels.count;
    line_ = row / rows.pixels.count % rows.lines.count;
    image_ = row / rows.pixels.count / rows.lines.count;
  }

  const float* next() {
    const float* start = rows_->data + (image_ * rows_->image_step) + (line_ * rows_->lines.step) +
                         (pixel_ * rows_->pixels.step);
    if (++pixel_ < rows_->pixels.count) return start;
    pixel_ = 0;
    if (++line_ < rows_->lines.count) return start;
    line_ = 0;
    ++image_;
    return start;
  }

 private:
  const GemmRows* rows_;
  std::int64_t image_ = 0;
  std::int64_t line_ = 0;
  std::int64_t pixel_;
};

void multiply_block(const Gemm& gemm, const float* const* rows, std::int64_t first_row, int count,
                    Range panels, const float* next) {
  const auto& [right, row_step, panel_step] = gemm.right;
  // Tiles get nearly equal heights, because a low tile wastes more than its share of time.
  const int tiles = static_cast<int>(divide_up(count, tile_rows));
  const int low = count / tiles;
  const int higher_tiles = count % tiles;
  const std::int64_t shard = gemm.left.depth() * panel_width / fetching_tiles;
  for (std::int64_t panel = panels.first, end = 0; panel < panels.last; panel = end) {
    // Tiles get nearly equal widths too.
    end = panel + divide_up(panels.last - panel, divide_up(panels.last - panel, tile_panels));
    Tile tile{rows, right + (panel * panel_step), nullptr, panel * panel_width};
    tile.offset = (first_row * gemm.out_step) + tile.column;
    tile.ahead = tiles <= 2 ? count * gemm.out_step : tile_panels * panel_width;
    const float* following = end < panels.last ? right + (end * panel_step) : next;
    const bool fetches = following != nullptr && row_step == panel_width;
    const std::int64_t width =
        divide_up(std::min(gemm.columns, end * panel_width) - tile.column, lanes);
    for (int i = 0; i < tiles; ++i) {
      const int height = low + (i < higher_tiles ? 1 : 0);
      tile.fetch = fetches && i < fetching_tiles ? following + (i * shard) : tile.panel;
      tile_kernels[((width - 1) * tile_rows) + height - 1](gemm, tile);
      tile.rows += height;
      tile.offset += height * gemm.out_step;
    }
  }
}

}  // namespace

void multiply(const Gemm& gemm, Range rows, Range panels, const float* next) {
  const std::int64_t count = rows.last - rows.first;
  if (count == 0) return;
  const std::int64_t depth = gemm.left.depth();
  const bool is_resident =
      next == nullptr && depth * panel_width * (panels.last - panels.first) <= max_resident_floats;
  const std::int64_t most = is_resident
                                ? 2 * tile_rows
                                : std::clamp(block_floats / depth, min_block_rows, max_block_rows) /
                                      tile_rows * tile_rows;
  RowCursor cursor(gemm.left, rows.first);
  std::array<const float*, max_block_rows> starts;
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t left = count - done;
    const auto size =
        static_cast<int>(left > most && left < 2 * most ? left / 2 : std::min(left, most));
    for (int i = 0; i < size; ++i) starts[i] = cursor.next();
    multiply_block(gemm, starts.data(), rows.first + done, size, panels, next);
    done += size;
  }
}

}  // namespace troupe::cpu::avx::TROUPE_LOOPS
