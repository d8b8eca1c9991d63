#include "devices/cuda/cublas/contraction.hpp"

#include <algorithm>
#include <map>

#include "devices/cuda/kernels/library_kernels.hpp"
#include "devices/ops/math/einsum.hpp"
#include "devices/ops/schema/strided_view.hpp"

namespace troupe::cuda {
namespace {

using Axis = Contraction::Axis;
using Axes = std::vector<Axis>;

constexpr int left = 0;
constexpr int right = 1;
constexpr int output = 2;

// Beyond this many calls, copying the operands is taken to be cheaper.
constexpr std::size_t max_calls = 16;

/// The labels of the two operands and the output.
std::array<Einsum::Labels, 3> labels_of(const Operation& op) {
  if (op.op() == "Einsum") {
    const Einsum equation = Einsum::of(op);
    return {equation.inputs.at(left), equation.inputs.at(right), equation.output};
  }
  const MatMulDims matmul = MatMulDims::of(op);
  return {matrix_labels(op.shape(left), 'i', 'k', matmul.transpose_a),
          matrix_labels(op.shape(right), 'k', 'j', matmul.transpose_b),
          matrix_labels(op.output().shape, 'i', 'j', false)};
}

/// Merges the axes that are contiguous with each other in all three arrays.
Axes merged(Axes axes) {
  for (auto inner = axes.begin(); inner != axes.end();) {
    StridedMatMul::Strides span = inner->strides;
    for (std::int64_t& stride : span) stride *= inner->size;
    const auto outer = std::ranges::find(axes, span, &Axis::strides);
    if (outer == axes.end()) {
      ++inner;
      continue;
    }
    inner->size *= outer->size;
    axes.erase(outer);
    inner = axes.begin();
  }
  return axes;
}

/// Removes and returns the longest axis that `suits`, or gives one of size 1.
template <class Suits>
Axis take(Axes& axes, const Suits& suits) {
  const auto best =
      std::ranges::max_element(axes, {}, [&](const Axis& axis) { return suits(axis) * axis.size; });
  if (best == axes.end() || !suits(*best)) return {};
  const Axis axis = *best;
  axes.erase(best);
  return axis;
}

struct Storage {
  bool transposed;
  std::int64_t pitch;
};

/// Returns nothing unless the matrix's rows or its columns are contiguous.
std::optional<Storage> storage_of(int array, const Axis& rows, const Axis& columns) {
  if (columns.strides.at(array) <= 1) {
    return Storage{false, std::max(rows.strides.at(array), columns.size)};
  }
  if (rows.strides.at(array) <= 1) return Storage{true, columns.strides.at(array)};
  return {};
}

}  // namespace

std::optional<Contraction> Contraction::of(const Operation& op) {
  if (op.input_count() < 2) return {};
  const auto labels = labels_of(op);
  std::map<int, Axis> by_label;
  for (const int array : {left, right, output}) {
    const Shape& shape = array == output ? op.output().shape : op.shape(array);
    const Ints strides = strides_of(shape);
    for (int i = 0; i < shape.rank(); ++i) {
      if (shape[i] == 1) continue;
      Axis& axis = by_label[labels.at(array)[i]];
      if (std::exchange(axis.strides.at(array), strides[i]) != 0) return {};
      axis.size = shape[i];
    }
  }
  Axes axes;
  for (const auto& [label, axis] : by_label) {
    if (std::ranges::count(axis.strides, 0) > 1) return {};
    axes.push_back(axis);
  }
  return Contraction{op.output().dtype, merged(axes)};
}

std::optional<StridedMatMul> Contraction::in_place() const {
  Axes rest = merged(axes);
  // The output's contiguous axis has to be the columns, which are the right operand's.
  const bool swaps = std::ranges::any_of(
      rest, [](const Axis& axis) { return axis.strides[output] == 1 && axis.strides[right] == 0; });
  if (swaps) {
    for (Axis& axis : rest) std::swap(axis.strides[left], axis.strides[right]);
  }
  const Axis depth = take(rest, [](const Axis& axis) { return axis.strides[output] == 0; });
  const Axis columns = take(
      rest, [](const Axis& axis) { return axis.strides[left] == 0 && axis.strides[output] == 1; });
  const Axis rows = take(rest, [&](const Axis& axis) {
    return axis.strides[right] == 0 && storage_of(left, axis, depth).has_value();
  });
  const Axis batch = take(
      rest, [](const Axis& axis) { return axis.strides[output] != 0 && axis.size <= max_batch; });
  const auto a = storage_of(left, rows, depth);
  const auto b = storage_of(right, depth, columns);
  if (!a || !b) return {};
  StridedMatMul matmul{
      .dtype = dtype,
      .sizes = {rows.size, depth.size, columns.size, a->transposed, b->transposed},
      .pitches = {a->pitch, b->pitch, std::max(rows.strides[output], columns.size)},
      .left = swaps ? right : left,
      .right = swaps ? left : right,
      .batch = batch.size,
      .batch_strides = batch.strides};
  for (const Axis& axis : rest) {
    const std::size_t before = matmul.starts.size();
    if (axis.strides[output] == 0 || before * axis.size > max_calls) return {};
    for (std::size_t i = 0; i < before * (axis.size - 1); ++i) {
      StridedMatMul::Strides start = matmul.starts[i];
      for (const int array : {left, right, output}) start.at(array) += axis.strides.at(array);
      matmul.starts.push_back(start);
    }
  }
  return matmul;
}

Contraction Contraction::sorted() const {
  // From the inside out: the columns, the depth, the rows, and the batch, which no array lacks.
  Contraction result = *this;
  StridedMatMul::Strides strides{1, 1, 1};
  for (const int lacking : {left, output, right, 3}) {
    for (Axis& axis : result.axes) {
      if (std::ranges::find(axis.strides, 0) - axis.strides.begin() != lacking) continue;
      for (const int array : {left, right, output}) {
        if (array == lacking) continue;
        axis.strides.at(array) = strides.at(array);
        strides.at(array) *= axis.size;
      }
    }
  }
  return result;
}

Ints Contraction::stored_order(int array) const {
  Ints order;
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    if (axes[i].strides.at(array) != 0) order.push_back(i);
  }
  std::ranges::sort(order, std::greater(),
                    [&](std::int64_t i) { return axes[i].strides.at(array); });
  return order;
}

}  // namespace troupe::cuda
