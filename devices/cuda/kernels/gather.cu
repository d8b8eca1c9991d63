// Ops for which each row of the output is a row of an input, or zeros.
#include "devices/cuda/kernels/strided_indexer.cuh"
#include "devices/cuda/primitives/index_grid.cuh"
#include "devices/cuda/primitives/launch.cuh"
#include "devices/cuda/primitives/words.cuh"
#include "devices/ops/array/indexing.hpp"
#include "devices/ops/support/rows.hpp"

namespace troupe::cuda {
namespace {

/// A row of an input. A negative row number stands for zeros.
struct SourceRow {
  const void* rows;
  std::int64_t row;
};

/// One thread for each word. `locate(row)` returns the source of a row of the output.
template <class Locate>
struct GatherRows {
  Locate locate;
  unsigned row_words;
  Divisor by_row_words;
  int word_bytes;
  void* target;

  __device__ void operator()(std::int64_t i) const {
    auto row = static_cast<unsigned>(i);
    const unsigned column = by_row_words.take_remainder(row);
    const SourceRow source = locate(row);
    visit_word(word_bytes, [&](auto word) {
      using Word = decltype(word);
      if (source.row >= 0)
        word = static_cast<const Word*>(source.rows)[(source.row * row_words) + column];
      static_cast<Word*>(target)[i] = word;
    });
  }
};

/// `bind(call)` returns the functor that locates rows of `width` elements.
template <class Bind>
KernelPtr row_gather_kernel(const Operation& op, const StreamPtr& stream, std::int64_t width,
                            const Bind& bind) {
  const auto row_bytes = static_cast<std::int64_t>(width * size_of(op.output().dtype));
  const int word_bytes = widest_word(row_bytes);
  const auto row_words = static_cast<unsigned>(row_bytes / word_bytes);
  const auto words = static_cast<std::int64_t>(op.output().byte_size() / word_bytes);
  return make_kernel([=, divisor = Divisor(row_words)](const KernelCall& call) {
    launch(*stream, words,
           GatherRows<decltype(bind(call))>{bind(call), row_words, divisor, word_bytes,
                                            call.outputs[0]});
  });
}

struct AlongAxis {
  Divisor by_picks;
  Divisor by_outer;
  std::int64_t picks;
  std::int64_t choices;
  const void* rows;
  InputArray indices;

  __device__ SourceRow operator()(unsigned table) const {
    const unsigned pick = by_picks.take_remainder(table);
    unsigned batch = table;
    by_outer.take_remainder(batch);
    const std::int64_t index = indices.index_below(choices, (batch * picks) + pick);
    return {rows, index < 0 ? -1 : (table * choices) + index};
  }
};

struct GatherNdRow {
  IndexGrid grid;
  const void* rows;
  InputArray coordinates;

  __device__ SourceRow operator()(unsigned i) const { return {rows, grid.row(coordinates, i)}; }
};

struct OneHotValue {
  unsigned depth;
  unsigned inner;
  InputArray indices;
  const void* hot;
  const void* cold;

  __device__ SourceRow operator()(unsigned i) const {
    const auto index = indices.at<std::int64_t>((i / inner / depth * inner) + (i % inner));
    return {index == i / inner % depth ? hot : cold, 0};
  }
};

struct BandPartRow {
  unsigned height;
  unsigned width;
  /// A negative count keeps that whole triangle.
  std::int64_t below;
  std::int64_t above;
  const void* elements;

  __device__ SourceRow operator()(unsigned i) const {
    const std::int64_t diagonal = std::int64_t{i % width} - (i / width % height);
    const bool is_kept = (below < 0 || -diagonal <= below) && (above < 0 || diagonal <= above);
    return {elements, is_kept ? std::int64_t{i} : -1};
  }
};

struct ReverseSequenceRow {
  StridedView::Axis time;
  StridedView::Axis batch;
  const void* rows;
  InputArray lengths;

  __device__ SourceRow operator()(unsigned row) const {
    const std::int64_t length = lengths.index_below(time.size + 1, row / batch.stride % batch.size);
    if (length < 0) return {rows, -1};
    const std::int64_t step = row / time.stride % time.size;
    return {rows, row + (step < length ? (length - 1 - (2 * step)) * time.stride : 0)};
  }
};

}  // namespace

KernelPtr gather(const Operation& op, const StreamPtr& stream) {
  const Gather sizes = Gather::of(op);
  return row_gather_kernel(
      op, stream, sizes.inner, [sizes, dtype = op.dtype(1)](const KernelCall& call) {
        return AlongAxis{Divisor(sizes.picks), Divisor(sizes.outer), sizes.picks,
                         sizes.choices,        call.inputs[0],       {call.inputs[1], dtype}};
      });
}

KernelPtr gather_nd(const Operation& op, const StreamPtr& stream) {
  const Coordinates coordinates = Coordinates::of(op, 1, op.shape(0));
  return row_gather_kernel(
      op, stream, coordinates.width,
      [grid = IndexGrid(coordinates.grid), dtype = op.dtype(1)](const KernelCall& call) {
        return GatherNdRow{grid, call.inputs[0], {call.inputs[1], dtype}};
      });
}

KernelPtr one_hot(const Operation& op, const StreamPtr& stream) {
  const Shape& shape = op.output().shape;
  const int axis = one_hot_axis(op);
  const auto depth = static_cast<unsigned>(shape[axis]);
  const auto inner = static_cast<unsigned>(shape.elements(axis + 1, shape.rank()));
  return row_gather_kernel(op, stream, 1, [=, dtype = op.dtype(0)](const KernelCall& call) {
    return OneHotValue{depth, inner, {call.inputs[0], dtype}, call.inputs[2], call.inputs[3]};
  });
}

KernelPtr band_part(const Operation& op, const StreamPtr& stream) {
  const Shape& shape = op.shape(0);
  const auto height = static_cast<unsigned>(shape[shape.rank() - 2]);
  const auto width = static_cast<unsigned>(shape[shape.rank() - 1]);
  const std::int64_t below = index_scalar(op, 1);
  const std::int64_t above = index_scalar(op, 2);
  return row_gather_kernel(op, stream, 1, [=](const KernelCall& call) {
    return BandPartRow{height, width, below, above, call.inputs[0]};
  });
}

KernelPtr reverse_sequence(const Operation& op, const StreamPtr& stream) {
  const Shape& shape = op.shape(0);
  const auto time_axis = static_cast<int>(op.attributes().get<std::int64_t>("seq_dim"));
  const auto batch_axis = static_cast<int>(op.attribute<std::int64_t>("batch_dim"));
  const int rank = std::max(time_axis, batch_axis) + 1;
  const StridedView::Axis time{shape[time_axis], shape.elements(time_axis + 1, rank)};
  const StridedView::Axis batch{shape[batch_axis], shape.elements(batch_axis + 1, rank)};
  return row_gather_kernel(op, stream, shape.elements(rank, shape.rank()),
                           [=, dtype = op.dtype(1)](const KernelCall& call) {
                             return ReverseSequenceRow{
                                 time, batch, call.inputs[0], {call.inputs[1], dtype}};
                           });
}

}  // namespace troupe::cuda
