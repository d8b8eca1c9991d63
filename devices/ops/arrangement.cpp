// Ops that repeat, join, pad or permute elements.
#include <algorithm>

#include "devices/ops/registry.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

Rearrangement zeros_like(const Operation& op) {
  return {.outputs = {op.input(0)}, .zeroed = true};
}

Rearrangement repeated(const Operation& op, int input, const Shape& shape) {
  return Rearrangement::reading(input, broadcast(op.shape(input), shape), {op.dtype(input), shape});
}

Rearrangement fill(const Operation& op) {
  op.require_rank(1, 0);
  return repeated(op, 1, op.shape_value(0));
}

Rearrangement broadcast_to(const Operation& op) {
  return repeated(op, 0, op.shape_value(1));
}

Rearrangement tile(const Operation& op) {
  const Shape& input = op.shape(0);
  const Shape multiples = op.shape_value(1);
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
  const Ints order = op.ints(1);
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

Rearrangement pad(const Operation& op) {
  const Shape& input = op.shape(0);
  require(op.shape(1) == Shape{input.rank(), 2}, "paddings of shape {} do not fit {}", op.shape(1),
          input);
  const Ints paddings = op.ints(1);
  Shape shape;
  Ints corner;
  for (int i = 0; i < input.rank(); ++i) {
    // Shape checks each margin's sign and size.
    const auto margin = [&](int side) { return Shape{paddings[(2 * i) + side]}[0]; };
    corner.push_back(margin(0));
    shape.push_back(margin(0) + input[i] + margin(1));
  }
  return {{{op.dtype(0), shape}}, {{whole(input), block(shape, corner, input)}}, true};
}

/// Lays the first inputs of `op`, which have `shapes`, side by side along `axis`.
Rearrangement joined(const Operation& op, const std::vector<Shape>& shapes, int axis) {
  std::int64_t length = 0;
  for (const Shape& shape : shapes) {
    require(shape.with(axis, 0) == shapes[0].with(axis, 0), "cannot join {} and {} along axis {}",
            shapes[0], shape, axis);
    length += shape[axis];
  }
  const int count = static_cast<int>(shapes.size());
  const Shape shape = shapes[0].with(axis, length);
  Rearrangement result{{{op.common_dtype(0, count), shape}}};
  Ints corner(shape.rank());
  for (int i = 0; i < count; ++i) {
    result.copies.push_back({whole(shapes[i]), block(shape, corner, shapes[i]), i});
    corner[axis] += shapes[i][axis];
  }
  return result;
}

Rearrangement concat(const Operation& op) {
  const int count = op.input_count() - 1;
  require(count > 0, "there is nothing to concatenate");
  std::vector<Shape> shapes;
  for (int i = 0; i < count; ++i) shapes.push_back(op.shape(i));
  return joined(op, shapes, resolve_axis(op.integer(count), op.shape(0).rank()));
}

Rearrangement pack(const Operation& op) {
  const int axis =
      resolve_axis(op.attributes().get<std::int64_t>("axis", 0), op.shape(0).rank() + 1);
  for (int i = 1; i < op.input_count(); ++i) op.require_type(i, op.input(0));
  Ints dims(op.shape(0).begin(), op.shape(0).end());
  dims.insert(dims.begin() + axis, 1);
  return joined(op, std::vector(op.input_count(), Shape(dims)), axis);
}

Rearrangement dynamic_stitch(const Operation& op) {
  const int count = op.input_count() / 2;
  const auto row_shape = [&](int i) {
    const Shape& indices = op.shape(i);
    const Shape& data = op.shape(count + i);
    require(
        indices.rank() <= data.rank() && std::equal(indices.begin(), indices.end(), data.begin()),
        "data of shape {} does not start with its indices' shape {}", data, indices);
    return Shape({data.begin() + indices.rank(), data.end()});
  };
  const Shape row = row_shape(0);
  Rearrangement result{.zeroed = true};
  std::int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    require(row_shape(i) == row, "cannot stitch rows of {} and {}", row, row_shape(i));
    Rearrangement::Copy copy{whole(row), whole(row), count + i};
    for (const std::int64_t index : op.ints(i)) {
      require(index >= 0, "index {} is negative", index);
      copy.to.offset = Shape{index, row.elements()}.elements();
      result.copies.push_back(copy);
      copy.from.offset += row.elements();
      rows = std::max(rows, index + 1);
    }
  }
  Shape shape{rows};
  for (const std::int64_t size : row) shape.push_back(size);
  result.outputs = {{op.common_dtype(count, 2 * count), shape}};
  return result;
}

}  // namespace

OpDefinitions arrangement_ops() {
  constexpr Family family = Family::rearrange;
  return {
      {"ZerosLike", {1}, family, zeros_like},
      {"Fill", {2}, family, fill, {"index_type"}},
      {"BroadcastTo", {2}, family, broadcast_to},
      {"Tile", {2}, family, tile},
      {"Transpose", {2}, family, transpose},
      {"Pad", {2}, family, pad},
      {"ConcatV2", {Arity::any}, family, concat},
      {"Pack", {Arity::any}, family, pack, {"axis"}},
      {"DynamicStitch", {Arity::any}, family, dynamic_stitch},
  };
}

}  // namespace troupe
