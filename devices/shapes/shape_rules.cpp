// Ops that measure shapes, compute with them, or give a tensor another one.
#include "devices/shapes/rules.hpp"

namespace troupe::inference {
namespace {

bool holds_size(DType dtype, std::int64_t size) {
  return size >= 0 && (dtype == DType::int64 || (dtype == DType::int32 && size <= INT32_MAX));
}

void list_sizes(StaticTensor& vector, const PartialShape& shape) {
  vector.shape = {Ints{rank_of(shape)}};
  vector.listed = shape;
}

void measure_shapes(Context& c) {
  for (int i = 0; i < c.input_count(); ++i) list_sizes(c.output(i), c.shape(i));
}

void measure_shape(Context& c) {
  StaticTensor& output = c.output();
  list_sizes(output, c.shape(0));
  output.is_measured = true;
  const auto& dims = c.shape(0).dims;
  if (dims && std::ranges::all_of(*dims, [&](auto n) { return holds_size(output.dtype, n); })) {
    output.value = index_tensor(*dims, output.dtype);
  }
}

void cast_sizes(Context& c) {
  const auto& dims = c.input(0).listed.dims;
  const DType dtype = c.output().dtype;
  const auto survives = [&](std::int64_t n) {
    return holds_size(dtype, std::max<std::int64_t>(n, 0));
  };
  if (dims && std::ranges::all_of(*dims, survives)) c.output().listed = {dims};
}

/// The product of the known sizes, and where the others are.
struct KnownPart {
  explicit KnownPart(const Ints& dims) {
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] < 0) open_axes.push_back(axis);
      if (dims[axis] >= 0) elements = multiply_sizes(elements, dims[axis]);
    }
    if (elements == 0) open_axes.clear();
  }

  std::int64_t elements = 1;
  std::vector<std::size_t> open_axes;
};

void reshape_partly(Context& c) {
  PartialShape shape = c.shape_value(1);
  if (shape.dims && c.shape(0).dims) {
    const KnownPart from(*c.shape(0).dims);
    const KnownPart to(*shape.dims);
    if (from.open_axes.empty() && to.open_axes.empty()) {
      require(from.elements == to.elements, "cannot reshape {} to {}", c.shape(0), shape);
    } else if (from.open_axes.empty() && to.open_axes.size() == 1) {
      (*shape.dims)[to.open_axes.front()] = divide_size(from.elements, to.elements);
    } else if (to.open_axes.empty() && from.open_axes.size() == 1) {
      divide_size(to.elements, from.elements);
    }
  }
  c.set(shape);
}

void expand_dims_partly(Context& c) {
  if (const auto axis = c.integer(1)) c.set(with_new_axis(c.shape(0), *axis, 1));
}

void squeeze_partly(Context& c) {
  const PartialShape& input = c.shape(0);
  Ints axes = c.attribute<Ints>("squeeze_dims");
  if (!input.dims || (axes.empty() && !is_fully_known(input))) return;
  for (std::int64_t& axis : axes) axis = resolve_axis(axis, rank_of(input));
  Ints dims;
  for (int axis = 0; axis < rank_of(input); ++axis) {
    const std::int64_t size = size_along(input, axis);
    if (axes.empty() ? size == 1 : std::ranges::count(axes, axis) > 0) {
      merge_sizes(size, 1);
    } else {
      dims.push_back(size);
    }
  }
  c.set({dims});
}

void ensure_shape_partly(Context& c) {
  c.set(merge_shapes(c.output().shape, c.shape(0)));
}

void broadcast_to_partly(Context& c) {
  PartialShape shape = c.shape_value(1);
  require_rank_from(shape, rank_of(c.shape(0)));
  for (int axis = -1; axis >= -rank_of(c.shape(0)); --axis) {
    const std::int64_t size = size_along(c.shape(0), axis);
    if (size > 1) shape = with_size(shape, axis, merge_sizes(size, size_along(shape, axis)));
  }
  c.set(shape);
}

void broadcast_lengths(Context& c) {
  const std::int64_t a = size_along(c.shape(0), 0);
  const std::int64_t b = size_along(c.shape(1), 0);
  if (a >= 0 && b >= 0) c.set({Ints{std::max(a, b)}});
}

void bitcast_partly(Context& c) {
  const auto from = static_cast<std::int64_t>(size_of(c.input(0).dtype));
  const auto to = static_cast<std::int64_t>(size_of(c.output().dtype));
  if (from == 0 || to == 0) return;
  if (from >= to) return c.set(from == to ? c.shape(0) : with_new_axis(c.shape(0), -1, from / to));
  merge_sizes(size_along(c.shape(0), -1), to / from);
  c.set(without_axis(c.shape(0), -1));
}

void concat_offsets(Context& c) {
  for (int i = 0; i < c.output_count(); ++i) c.output(i).shape = c.shape(i + 1);
}

void unravel_partly(Context& c) {
  if (const int rank = rank_of(c.shape(0)); rank >= 0) {
    const PartialShape count{rank == 0 ? Ints{} : Ints{count_elements(c.shape(0))}};
    c.set(with_new_axis(count, 0, size_along(c.shape(1), 0)));
  }
}

}  // namespace

void set_known_size(StaticTensor& scalar, std::int64_t size) {
  if (holds_size(scalar.dtype, size)) scalar.value = index_tensor({size}, scalar.dtype, {});
}

RuleRegistrations shape_rules() {
  return {
      {"Shape", "", measure_shape},
      {"ShapeN", "", measure_shapes},
      {"VariableShape", "", [](Context& c) { list_sizes(c.output(), c.input(0).contents); }},
      {"Rank", "-> []", [](Context& c) { set_known_size(c.output(), rank_of(c.shape(0))); }},
      {"Size", "-> []",
       [](Context& c) {
         if (is_fully_known(c.shape(0))) set_known_size(c.output(), count_elements(c.shape(0)));
       }},
      {"Cast", "[S] -> [S]", cast_sizes},
      {"Bitcast", "", bitcast_partly},
      {"Reshape", "", reshape_partly},
      {"QuantizedReshape", "[*], [?], [], [] -> [*], []", reshape_partly},
      {"ExpandDims", "", expand_dims_partly},
      {"Squeeze", "", squeeze_partly},
      {"EnsureShape", "-> [@shape]", ensure_shape_partly},
      {"BroadcastTo", "", broadcast_to_partly},
      {"BroadcastArgs", "[?], [?] -> [?]", broadcast_lengths},
      {"BroadcastGradientArgs", "[?], [?] -> [?]"},
      {"ConcatOffset", "", concat_offsets},
      {"InvertPermutation", "[n] -> [n]"},
      {"UnravelIndex", "[*], [?] -> [*]", unravel_partly},
  };
}

}  // namespace troupe::inference
