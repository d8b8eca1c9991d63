#include "devices/ops/array/indexing.hpp"

#include "devices/common/strided_copy.hpp"
#include "devices/cpu/support/index_reader.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/support/rows.hpp"

namespace troupe::cpu {
namespace {

/// Gathers a single row, as a recurrent layer does in each iteration. All threads share the copy.
KernelPtr gather_one_row(const Operation& op, const Gather& geometry) {
  return make_kernel([geometry, dtype = op.dtype(0),
                      index_dtype = op.dtype(1)](const KernelCall& call) {
    const std::int64_t index = IndexReader(call.inputs[1], index_dtype).below(geometry.choices, 0);
    const std::size_t size = size_of(dtype);
    const std::byte* row = call.input<std::byte>(0) + (index * geometry.inner * size);
    parallel_for(call.threads, geometry.inner, [&](std::int64_t first, std::int64_t last) {
      copy_contiguous(dtype, row + (first * size), call.output<std::byte>() + (first * size),
                      (last - first) * size);
    });
  });
}

/// Fetches the start of a row of a table that is too large for the cache, before it is needed.
class RowPrefetcher {
 public:
  static constexpr std::int64_t distance = 8;

  RowPrefetcher(const TensorType& table, std::int64_t width)
      : row_bytes_(width * size_of(table.dtype)),
        bytes_(table.byte_size() < min_table_bytes ? 0 : std::min(row_bytes_, max_bytes)) {}

  bool is_useful() const { return bytes_ > 0; }
  void fetch(const void* table, std::int64_t row) const {
    const std::byte* start = static_cast<const std::byte*>(table) + (row * row_bytes_);
    for (std::size_t i = 0; i < bytes_; i += Buffer::alignment) __builtin_prefetch(start + i);
  }

 private:
  static constexpr std::size_t min_table_bytes = 4 << 20;
  /// The processor follows a longer row by itself.
  static constexpr std::size_t max_bytes = 512;

  std::size_t row_bytes_;
  std::size_t bytes_;
};

KernelPtr gather(const Operation& op) {
  const Gather geometry = Gather::of(op);
  if (geometry.batches * geometry.outer * geometry.picks == 1) return gather_one_row(op, geometry);
  return make_kernel([geometry, mover = RowMover(op.dtype(0), geometry.inner),
                      prefetcher = RowPrefetcher(op.input(0), geometry.inner),
                      index_dtype = op.dtype(1)](const KernelCall& call) {
    const IndexReader indices(call.inputs[1], index_dtype);
    const std::int64_t rows = geometry.batches * geometry.outer * geometry.picks;
    parallel_for(call.threads, rows, [&](std::int64_t row, std::int64_t last) {
      for (std::int64_t table = row / geometry.picks; row < last; ++table) {
        const std::int64_t table_end = std::min((table + 1) * geometry.picks, last);
        const std::int64_t pick_of_row = ((table / geometry.outer) - table) * geometry.picks;
        for (; row < table_end; ++row) {
          if (const std::int64_t ahead = row + RowPrefetcher::distance;
              prefetcher.is_useful() && ahead < table_end) {
            const std::int64_t index = indices[ahead + pick_of_row];
            prefetcher.fetch(call.inputs[0],
                             (table * geometry.choices) +
                                 std::clamp<std::int64_t>(index, 0, geometry.choices - 1));
          }
          const std::int64_t index = indices.below(geometry.choices, row + pick_of_row);
          mover.copy(call.inputs[0], (table * geometry.choices) + index, call.outputs[0], row);
        }
      }
    });
  });
}

KernelPtr gather_nd(const Operation& op) {
  const Coordinates coordinates = Coordinates::of(op, 1, op.shape(0));
  return make_kernel([coordinates, mover = RowMover(op.dtype(0), coordinates.width),
                      index_dtype = op.dtype(1)](const KernelCall& call) {
    const IndexReader indices(call.inputs[1], index_dtype);
    parallel_for(call.threads, coordinates.count, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) {
        if (const std::int64_t row = indices.row(coordinates, i); row >= 0) {
          mover.copy(call.inputs[0], row, call.outputs[0], i);
        } else {
          mover.clear(call.outputs[0], i, 1);
        }
      }
    });
  });
}

KernelPtr one_hot(const Operation& op) {
  const int axis = one_hot_axis(op);
  const Shape& shape = op.output().shape;
  return make_kernel([outer = shape.elements(0, axis), depth = shape[axis],
                      inner = shape.elements(axis + 1, shape.rank()), mover = RowMover(op.dtype(2)),
                      index_dtype = op.dtype(0)](const KernelCall& call) {
    const IndexReader indices(call.inputs[0], index_dtype);
    const std::int64_t area = depth * inner;
    parallel_for(call.threads, outer, [&](std::int64_t first, std::int64_t last) {
      mover.fill(call.inputs[3], call.outputs[0], first * area, (last - first) * area);
      for (std::int64_t table = first; table < last; ++table) {
        for (std::int64_t i = 0; i < inner; ++i) {
          const std::int64_t hot = indices[(table * inner) + i];
          if (hot < 0 || hot >= depth) continue;
          mover.copy(call.inputs[2], 0, call.outputs[0], (table * area) + (hot * inner) + i);
        }
      }
    });
  });
}

KernelPtr dynamic_stitch(const Operation& op) {
  Ints counts;
  for (int i = 0; i < op.input_count() / 2; ++i) counts.push_back(op.shape(i).elements());
  const auto& [dtype, shape] = op.output();
  const RowMover mover(dtype, shape.elements(1, shape.rank()));
  return make_kernel([counts, mover, rows = shape[0]](const KernelCall& call) {
    mover.clear(call.outputs[0], 0, rows);
    for (std::size_t part = 0; part < counts.size(); ++part) {
      const IndexReader indices(call.inputs[part], DType::int32);
      for (std::int64_t i = 0; i < counts[part]; ++i) {
        mover.copy(call.inputs[counts.size() + part], i, call.outputs[0], indices.below(rows, i));
      }
    }
  });
}

}  // namespace

KernelTable indexing_kernels() {
  return {
      {"Gather", gather, HalfPrecision::native},
      {"GatherV2", gather, HalfPrecision::native},
      {"GatherNd", gather_nd, HalfPrecision::native},
      {"OneHot", one_hot, HalfPrecision::native},
      {"DynamicStitch", dynamic_stitch, HalfPrecision::native},
      {"ParallelDynamicStitch", dynamic_stitch, HalfPrecision::native},
  };
}

}  // namespace troupe::cpu
