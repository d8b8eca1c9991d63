// Ops that pad a tensor.
#include "devices/ops/array/padding.hpp"

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/piecewise.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Shape padded_shape(const Shape& inner, const std::vector<AxisPadding>& paddings) {
  Shape shape;
  for (int i = 0; i < inner.rank(); ++i) {
    shape.push_back(paddings[i].before + inner[i] + paddings[i].after);
  }
  return shape;
}

Rearrangement pad(const Operation& op) {
  const Shape& input = op.shape(0);
  const std::vector<AxisPadding> paddings = paddings_of(op, 1, input.rank());
  const Shape shape = padded_shape(input, paddings);
  Ints corner;
  for (const AxisPadding& padding : paddings) corner.push_back(padding.before);
  return {{{op.dtype(0), shape}}, {{whole(input), block(shape, corner, input)}}, true};
}

Rearrangement pad_with_value(const Operation& op) {
  op.require_type(2, {op.dtype(0), {}});
  Rearrangement result = pad(op);
  const Shape& shape = result.outputs[0].shape;
  result.copies.insert(result.copies.begin(), {broadcast({}, shape), whole(shape), 2});
  result.zeroed = false;
  return result;
}

Rearrangement mirror_pad(const Operation& op) {
  return mirrored(op, op.shape(0));
}

Types mirror_pad_grad(const Operation& op) {
  const Shape& padded = op.shape(0);
  const std::vector<AxisPadding> paddings = paddings_of(op, 1, padded.rank());
  Shape inner;
  for (int i = 0; i < padded.rank(); ++i) {
    inner.push_back(padded[i] - paddings[i].before - paddings[i].after);
  }
  return {{mirrored(op, inner).outputs[0].dtype, inner}};
}

}  // namespace

std::vector<AxisPadding> paddings_of(const Operation& op, int input, int axes) {
  require(op.shape(input) == Shape{axes, 2}, "the paddings must have shape [{},2], got {}", axes,
          op.shape(input));
  const Ints sizes = op.ints(input);
  // Shape checks each one's sign and size.
  const auto checked = [&](int i) { return Shape{sizes[i]}[0]; };
  std::vector<AxisPadding> paddings;
  for (int i = 0; i < axes; ++i) paddings.push_back({checked(2 * i), checked((2 * i) + 1)});
  return paddings;
}

Rearrangement mirrored(const Operation& op, const Shape& inner) {
  const auto& mode = op.attributes().get<std::string>("mode");
  const std::int64_t skipped_edge = mode == "REFLECT" ? 1 : 0;
  const std::vector<AxisPadding> paddings = paddings_of(op, 1, inner.rank());
  const Shape shape = padded_shape(inner, paddings);
  const Ints from_strides = strides_of(inner);
  const Ints to_strides = strides_of(shape);
  AxisPieces axes;
  for (int i = 0; i < inner.rank(); ++i) {
    const auto [before, after] = paddings[i];
    require(std::max(before, after) <= inner[i] - skipped_edge,
            "axis {} of {} is too short to mirror {} and {} elements", i, inner, before, after);
    const std::int64_t from = from_strides[i];
    const std::int64_t to = to_strides[i];
    axes.push_back(
        {{0, before * to, {inner[i], from, to}},
         {(before - 1 + skipped_edge) * from, 0, {before, -from, to}},
         {(inner[i] - 1 - skipped_edge) * from, (before + inner[i]) * to, {after, -from, to}}});
  }
  return {{{op.dtype(0), shape}}, piecewise_copies(axes)};
}

OpRegistrations padding_ops() {
  return {
      {"Pad(input: T, paddings: Tpaddings) -> output: T; Tpaddings in index = int32", pad},
      {"PadV2(input: T, paddings: Tpaddings, constant_values: T) -> output: T; "
       "Tpaddings in index = int32",
       pad_with_value},
      {"MirrorPad(input: T, paddings: Tpaddings) -> output: T; "
       "Tpaddings in index = int32, mode in 'REFLECT'|'SYMMETRIC'",
       mirror_pad},
      {"MirrorPadGrad(input: T, paddings: Tpaddings) -> output: T; "
       "Tpaddings in index = int32, mode in 'REFLECT'|'SYMMETRIC'",
       mirror_pad_grad},
  };
}

}  // namespace troupe
