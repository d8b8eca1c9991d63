// Ops about shapes. None of them needs a kernel.
#include <algorithm>
#include <cmath>
#include <limits>

#include "devices/ops/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

DType out_type(const Operation& op) {
  return op.attributes().get("out_type", DType::int32);
}

Tensors shapes(const Operation& op) {
  Tensors results;
  for (int i = 0; i < op.input_count(); ++i) {
    results.push_back(index_tensor({op.shape(i).begin(), op.shape(i).end()}, out_type(op)));
  }
  return results;
}

Tensors size(const Operation& op) {
  return {index_tensor({op.shape(0).elements()}, out_type(op), {})};
}

Tensors rank(const Operation& op) {
  return {Tensor::scalar(op.shape(0).rank())};
}

/// The axes over which each operand's gradient is summed.
Tensors broadcast_gradient_args(const Operation& op) {
  const std::array operands{op.shape_value(0), op.shape_value(1)};
  const int result_rank = broadcast_shape(operands[0], operands[1]).rank();
  Tensors results;
  for (const Shape& shape : operands) {
    const int missing = result_rank - shape.rank();
    Ints axes;
    for (int axis = 0; axis < result_rank && operands[0] != operands[1]; ++axis) {
      if (axis < missing || shape[axis - missing] == 1) axes.push_back(axis);
    }
    results.push_back(index_tensor(axes, op.dtype(0)));
  }
  return results;
}

template <class T>
Tensor range_of(T start, T limit, T delta) {
  require(delta != 0 && (delta > 0 ? start <= limit : start >= limit),
          "no range leads from {} to {} in steps of {}", start, limit, delta);
  using Real = std::conditional_t<std::is_integral_v<T>, long double, T>;
  const Real count =
      std::ceil((static_cast<Real>(limit) - static_cast<Real>(start)) / static_cast<Real>(delta));
  require(count < Real{0x1p62}, "a range from {} to {} is too long", start, limit);
  const Shape shape{static_cast<std::int64_t>(count)};
  return Tensor::build(dtype_of<T>(), shape, [&](void* memory) {
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      static_cast<T*>(memory)[i] = start + (static_cast<T>(i) * delta);
    }
  });
}

template <class T>
T scalar_input(const Operation& op, int index) {
  op.require_rank(index, 0);
  return op.value(index).values<T>()[0];
}

Tensors range(const Operation& op) {
  const auto typed = [&]<class T>(T) {
    return range_of(scalar_input<T>(op, 0), scalar_input<T>(op, 1), scalar_input<T>(op, 2));
  };
  switch (op.common_dtype(0, 3)) {
    case DType::float32: return {typed(float{})};
    case DType::float64: return {typed(double{})};
    default: return {range_of(op.integer(0), op.integer(1), op.integer(2)).converted(op.dtype(0))};
  }
}

Tensors invert_permutation(const Operation& op) {
  op.require_rank(0, 1);
  const Ints permutation = op.ints(0);
  Ints inverse(permutation.size(), -1);
  for (std::int64_t i = 0; i < std::ssize(inverse); ++i) {
    const std::int64_t target = permutation[i];
    require(target >= 0 && target < std::ssize(inverse) && inverse[target] < 0,
            "{} is repeated or out of range in a permutation of {}", target, inverse.size());
    inverse[target] = i;
  }
  return {index_tensor(inverse, op.dtype(0))};
}

Tensors concat_offset(const Operation& op) {
  const int axis = resolve_axis(op.integer(0), op.shape_value(1).rank());
  Ints corner(op.shape_value(1).rank());
  Tensors results;
  for (int i = 1; i < op.input_count(); ++i) {
    op.require_type(i, op.input(1));
    results.push_back(index_tensor(corner, op.dtype(1)));
    corner[axis] += op.shape_value(i)[axis];
  }
  return results;
}

Types reshape(const Operation& op) {
  require(op.shape(1).rank() <= 1, "the new shape must be a vector, got shape {}", op.shape(1));
  const Ints wanted = op.ints(1);
  Ints dims = wanted;
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    const auto nonzero_product = [](const Shape& shape) {
      std::int64_t product = 1;
      for (const std::int64_t size : shape) product *= std::max<std::int64_t>(size, 1);
      return product;
    };
    const Shape given(dims);
    const std::int64_t total =
        given.elements() == 0 ? nonzero_product(op.shape(0)) : op.shape(0).elements();
    *open = total / nonzero_product(given);
  }
  const Shape shape(dims);
  require(shape.elements() == op.shape(0).elements(), "cannot reshape {} to {}", op.shape(0),
          PartialShape{wanted});
  return {{op.dtype(0), shape}};
}

Types squeeze(const Operation& op) {
  const Shape& input = op.shape(0);
  Ints axes = op.attributes().get("squeeze_dims", Ints{});
  for (std::int64_t& axis : axes) {
    axis = resolve_axis(axis, input.rank());
    require(input[static_cast<int>(axis)] == 1, "cannot squeeze axis {} of {}", axis, input);
  }
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool dropped = axes.empty() ? input[axis] == 1 : std::ranges::count(axes, axis) > 0;
    if (!dropped) shape.push_back(input[axis]);
  }
  return {{op.dtype(0), shape}};
}

Types expand_dims(const Operation& op) {
  Ints dims(op.shape(0).begin(), op.shape(0).end());
  dims.insert(dims.begin() + resolve_axis(op.integer(1), op.shape(0).rank() + 1), 1);
  return {{op.dtype(0), Shape(dims)}};
}

Types ensure_shape(const Operation& op) {
  const auto& declared = op.attributes().get<PartialShape>("shape");
  require(declared.admits(op.shape(0)), "expected shape {}, got {}", declared, op.shape(0));
  return {op.input(0)};
}

Types move(const Operation& op) {
  return {op.input(0)};
}

Types replace(const Operation& op) {
  require(op.input(0) == op.input(1), "cannot assign {} to a variable of {}",
          to_string(op.input(0)), to_string(op.input(1)));
  return {op.input(0)};
}

}  // namespace

OpDefinitions metadata_ops() {
  return {
      {"Shape", {1}, Family::metadata, shapes, {"out_type"}},
      {"ShapeN", {Arity::any, Arity::per_input}, Family::metadata, shapes, {"out_type"}},
      {"Size", {1}, Family::metadata, size, {"out_type"}},
      {"Rank", {1}, Family::metadata, rank},
      {"BroadcastGradientArgs",
       {2, 2},
       Family::metadata,
       broadcast_gradient_args,
       {},
       {"r0", "r1"}},
      {"Range", {3}, Family::metadata, range},
      {"InvertPermutation", {1}, Family::metadata, invert_permutation},
      {"ConcatOffset",
       {Arity::any, Arity::per_later_input},
       Family::metadata,
       concat_offset,
       {"shape_type"}},
      {"Reshape", {2}, Family::view, reshape},
      {"Squeeze", {1}, Family::view, squeeze, {"squeeze_dims"}},
      {"ExpandDims", {2}, Family::view, expand_dims},
      {"EnsureShape", {1}, Family::view, ensure_shape, {"shape"}},
      // What an identity with a device, and an assignment that validates, become.
      {"_Move", {1}, Family::view, move},
      {"_Replace", {2}, Family::view, replace},
  };
}

}  // namespace troupe
