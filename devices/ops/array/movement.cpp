// Ops that repeat, join or permute elements.
#include <algorithm>

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/piecewise.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Rearrangement zeros_like(const Operation& op) {
  return {.outputs = {op.input(0)}, .zeroed = true};
}

Rearrangement fill(const Operation& op) {
  require(op.shape(1).rank() == 0 || op.shape(1) == Shape{1},
          "the value must be a scalar, got shape {}", op.shape(1));
  const Shape shape = op.shape_value(0);
  return Rearrangement::reading(1, broadcast({}, shape), {op.dtype(1), shape});
}

Rearrangement broadcast_to(const Operation& op) {
  const Shape shape = op.shape_value(1);
  return Rearrangement::reading(0, broadcast(op.shape(0), shape), {op.dtype(0), shape});
}

Rearrangement tile(const Operation& op) {
  const Shape& input = op.shape(0);
  const Shape multiples(index_vector(op, 1));
  require(multiples.rank() == input.rank(), "cannot tile {} by {}", input, multiples);
  const Ints strides = strides_of(input);
  Shape shape;
  StridedView view;
  for (int i = 0; i < input.rank(); ++i) {
    shape.push_back(Shape{multiples[i], input[i]}.elements());
    view.push_back(multiples[i], 0);
    view.push_back(input[i], strides[i]);
  }
  return Rearrangement::reading(0, view, {op.dtype(0), shape});
}

Rearrangement transpose(const Operation& op) {
  const Shape& input = op.shape(0);
  const Ints order = index_vector(op, 1);
  require(std::ssize(order) == input.rank(), "{} axes cannot permute {}", order.size(), input);
  const Ints strides = strides_of(input);
  std::vector<bool> used(order.size());
  Shape shape;
  StridedView view;
  for (const std::int64_t entry : order) {
    const int axis = resolve_axis(entry, input.rank());
    require(!used[axis], "axis {} is repeated in the permutation", axis);
    used[axis] = true;
    shape.push_back(input[axis]);
    view.push_back(input[axis], strides[axis]);
  }
  return Rearrangement::reading(0, view, {op.dtype(0), shape});
}

Types conjugate_transpose(const Operation& op) {
  return transpose(op).outputs;
}

Rearrangement reversed(const Operation& op, std::span<const bool> is_reversed) {
  const Shape& shape = op.shape(0);
  const Ints strides = strides_of(shape);
  StridedView view;
  for (int i = 0; i < shape.rank(); ++i) {
    if (is_reversed[i]) view.offset += (shape[i] - 1) * strides[i];
    view.push_back(shape[i], is_reversed[i] ? -strides[i] : strides[i]);
  }
  return Rearrangement::reading(0, view, op.input(0));
}

Rearrangement reverse_by_mask(const Operation& op) {
  if (op.shape(0).rank() == 0) return reversed(op, {});
  op.require_type(1, {DType::boolean, {op.shape(0).rank()}});
  return reversed(op, op.value(1).values<bool>());
}

Rearrangement reverse(const Operation& op) {
  const Shape& shape = op.shape(0);
  std::array<bool, Shape::max_rank> is_reversed{};
  // TensorFlow ignores the axes if the input is a scalar or empty.
  if (shape.rank() == 0 || shape.elements() == 0) return reversed(op, is_reversed);
  for (const std::int64_t entry : index_vector(op, 1)) {
    const int axis = resolve_axis(entry, shape.rank());
    require(!is_reversed[axis], "axis {} is repeated", axis);
    is_reversed[axis] = true;
  }
  return reversed(op, is_reversed);
}

Types reverse_sequence(const Operation& op) {
  const Shape& shape = op.shape(0);
  const auto time = op.attributes().get<std::int64_t>("seq_dim");
  const auto batch = op.attribute<std::int64_t>("batch_dim");
  require(std::min(time, batch) >= 0 && std::max(time, batch) < shape.rank() && time != batch,
          "seq_dim {} and batch_dim {} are not two axes of {}", time, batch, shape);
  op.require_index_dtype(1);
  op.require_type(1, {op.dtype(1), {shape[static_cast<int>(batch)]}});
  return {op.input(0)};
}

Rearrangement roll(const Operation& op) {
  require_min_rank(op, 0, 1);
  const Shape& shape = op.shape(0);
  require(op.shape(1).rank() <= 1 && op.shape(1) == op.shape(2),
          "shifts {} and axes {} must be scalars, or vectors of one length", op.shape(1),
          op.shape(2));
  const Ints amounts = op.ints(1);
  const Ints named_axes = op.ints(2);
  Ints shifts(shape.rank());
  for (std::size_t i = 0; i < amounts.size(); ++i) {
    const int axis = resolve_axis(named_axes[i], shape.rank());
    const std::int64_t size = std::max<std::int64_t>(shape[axis], 1);
    shifts[axis] = (shifts[axis] + (amounts[i] % size) + size) % size;
  }
  const Ints strides = strides_of(shape);
  AxisPieces axes;
  for (int i = 0; i < shape.rank(); ++i) {
    const std::int64_t stride = strides[i];
    const std::int64_t kept = shape[i] - shifts[i];
    axes.push_back({{0, shifts[i] * stride, {kept, stride, stride}},
                    {kept * stride, 0, {shifts[i], stride, stride}}});
  }
  return {{op.input(0)}, piecewise_copies(axes)};
}

/// Concatenates the inputs from `first` on, which have `shapes`, along `axis`.
Rearrangement joined(const Operation& op, int first, const std::vector<Shape>& shapes, int axis) {
  std::int64_t length = 0;
  for (const Shape& shape : shapes) {
    require(shape.with(axis, 0) == shapes[0].with(axis, 0), "cannot join {} and {} along axis {}",
            shapes[0], shape, axis);
    length = Shape{length + shape[axis]}[0];
  }
  const int count = static_cast<int>(shapes.size());
  const Shape shape = shapes[0].with(axis, length);
  Rearrangement result{{{op.common_dtype(first, first + count), shape}}};
  Ints corner(shape.rank());
  for (int i = 0; i < count; ++i) {
    result.copies.push_back({whole(shapes[i]), block(shape, corner, shapes[i]), first + i});
    corner[axis] += shapes[i][axis];
  }
  return result;
}

Rearrangement concat(const Operation& op) {
  const int count = op.input_count() - 1;
  require(count > 0, "there is nothing to concatenate");
  // The first version of the op has the axis before the values.
  const int first = op.op() == "Concat" ? 1 : 0;
  std::vector<Shape> shapes;
  for (int i = 0; i < count; ++i) shapes.push_back(op.shape(first + i));
  const std::int64_t axis = op.integer(first == 0 ? count : 0);
  return joined(op, first, shapes, resolve_axis(axis, shapes[0].rank()));
}

Rearrangement pack(const Operation& op) {
  const int axis = resolve_axis(op.attribute<std::int64_t>("axis"), op.shape(0).rank() + 1);
  for (int i = 1; i < op.input_count(); ++i) op.require_type(i, op.input(0));
  Ints dims(op.shape(0).begin(), op.shape(0).end());
  dims.insert(dims.begin() + axis, 1);
  return joined(op, 0, std::vector(op.input_count(), Shape(dims)), axis);
}

}  // namespace

OpRegistrations movement_ops() {
  return {
      {"ZerosLike(x: T) -> y: T", zeros_like},
      {"Fill(dims: index_type, value: T) -> output: T; index_type in index = int32", fill},
      {"BroadcastTo(input: T, shape: Tidx) -> output: T; Tidx in index = int32", broadcast_to},
      {"Tile(input: T, multiples: Tmultiples) -> output: T; Tmultiples in index = int32", tile,
       Trait::row_wise},
      {"Transpose(x: T, perm: Tperm) -> y: T; Tperm in index = int32", transpose},
      {"ConjugateTranspose(x: T, perm: Tperm) -> y: T; Tperm in index = int32",
       conjugate_transpose},
      {"Reverse(tensor: T, dims: bool) -> output: T; T in numbers|bool|string", reverse_by_mask},
      {"ReverseV2(tensor: T, axis: Tidx) -> output: T; "
       "Tidx in index = int32, T in numbers|bool|string",
       reverse},
      {"ReverseSequence(input: T, seq_lengths: Tlen) -> output: T; "
       "Tlen in index = int64, seq_dim: int, batch_dim = 0",
       reverse_sequence},
      {"Roll(input: T, shift: Tshift, axis: Taxis) -> output: T; Tshift, Taxis in index", roll},
      {"Concat(concat_dim: int32, values: N*T) -> output: T", concat},
      {"ConcatV2(values: N*T, axis: Tidx) -> output: T; Tidx in index = int32", concat,
       Trait::row_wise},
      {"Pack(values: N*T) -> output: T; axis = 0", pack, Trait::row_wise},
  };
}

}  // namespace troupe
