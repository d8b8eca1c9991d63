// Ops that join, pad and rearrange tensors.
#include "devices/shapes/rules.hpp"
#include "devices/shapes/stand_ins.hpp"

namespace troupe::inference {
namespace {

bool is_vector_of_sizes(const StaticTensor& tensor) {
  return rank_of(tensor.shape) == 1 &&
         (tensor.dtype == DType::int32 || tensor.dtype == DType::int64);
}

void pack_partly(Context& c) {
  merge_inputs(c);
  c.set(with_new_axis(c.output().shape, c.attribute<std::int64_t>("axis"), c.input_count()));
  if (!is_vector_of_sizes(c.output()) || c.input_count() > max_static_rank) return;
  Ints sizes;
  for (int i = 0; i < c.input_count(); ++i) sizes.push_back(c.integer(i).value_or(unknown));
  c.output().listed = {sizes};
}

/// What Context::shape_value gives, but a vector may hold anything until it is used as a shape.
PartialShape sizes_within(const Context& c, int input) {
  if (c.input(input).listed.dims) return c.input(input).listed;
  const PartialShape open = of_rank(size_along(c.shape(input), 0));
  const auto values = open.dims ? c.ints(input) : std::nullopt;
  return values ? PartialShape{values} : open;
}

void concatenate_partly(Context& c, int axis_input, int first, int count) {
  c.dims(axis_input, 0);
  const auto axis = c.integer(axis_input);
  PartialShape shape;
  std::int64_t length = 0;
  for (int i = first; i < first + count; ++i) {
    require_rank_from(c.shape(i), 1);
    if (axis) {
      shape = merge_shapes(shape, with_size(c.shape(i), *axis, unknown));
      length = add_sizes(length, size_along(c.shape(i), *axis));
    } else {
      shape = merge_shapes(shape, of_rank(rank_of(c.shape(i))));
    }
  }
  c.set(axis ? with_size(shape, *axis, length) : shape);
  if (!is_vector_of_sizes(c.output())) return;
  PartialShape listed{Ints{}};
  for (int i = first; i < first + count && listed.dims; ++i) {
    listed = join(listed, sizes_within(c, i));
  }
  c.output().listed = listed;
}

void transpose_partly(Context& c) {
  const std::int64_t length = c.dims(1, 1).front();
  const std::int64_t rank = c.shape(0).dims ? rank_of(c.shape(0)) : length;
  // TensorFlow lets a permutation of one axis stand for a scalar's, too.
  if (!c.shape(0).dims && rank < 2) return;
  merge_sizes(rank, length);
  const PartialShape input{c.dims(0, rank)};
  auto dims = c.ints(1);
  if (!dims) return c.set(of_rank(rank));
  for (std::int64_t& axis : *dims) axis = size_along(input, axis);
  c.set({dims});
}

void tile_partly(Context& c) {
  auto dims = merge_shapes(of_rank(rank_of(c.shape(0))), c.shape_value(1)).dims;
  if (!dims) return;
  std::ranges::transform(*dims, c.dims(0, std::ssize(*dims)), dims->begin(), multiply_sizes);
  c.set({dims});
}

using Adjustment = std::int64_t (*)(std::int64_t, std::int64_t);

/// The sum of the two margins of each axis, from an input of shape [rank, 2].
Ints margins_of(const Context& c, int input, std::int64_t rank) {
  merge_shapes(c.shape(input), {Ints{rank, 2}});
  Ints sums(rank, unknown);
  const auto margins = c.ints(input);
  for (std::size_t i = 0; margins && i < sums.size(); ++i) {
    const auto [least, most] = std::minmax(margins->at(2 * i), margins->at((2 * i) + 1));
    require(least >= 0, "a margin cannot be {}", least);
    sums[i] = add_sizes(least, most);
  }
  return sums;
}

template <Adjustment adjust>
void pad_partly(Context& c) {
  const std::int64_t rank = merge_sizes(size_along(c.shape(1), 0), rank_of(c.shape(0)));
  if (rank < 0) return;
  Ints dims = c.dims(0, rank);
  std::ranges::transform(dims, margins_of(c, 1, rank), dims.begin(), adjust);
  c.set({dims});
}

/// Moves blocks between the batch and the spatial axes, which follow it.
void move_blocks(Context& c) {
  const bool is_general = c.op().ends_with("ND");
  const std::int64_t count = is_general ? c.dims(1, 1).front() : 2;
  require(count >= 0, "the length of block_shape must be known");
  const Ints open = with_rank({}, count);
  const Ints blocks =
      is_general ? c.ints(1).value_or(open) : Ints(2, c.attribute<std::int64_t>("block_size"));
  const Ints margins = margins_of(c, is_general ? 2 : 1, count);
  require_rank_from(c.shape(0), count + 1);
  if (!c.shape(0).dims) return;
  Ints dims = *c.shape(0).dims;
  for (int i = 0; i < count; ++i) {
    std::int64_t& size = dims[i + 1];
    if (c.op().starts_with("Space")) {
      dims[0] = multiply_sizes(dims[0], blocks.at(i));
      size = divide_size(add_sizes(size, margins[i]), blocks[i]);
    } else {
      dims[0] = divide_size(dims[0], blocks.at(i));
      size = subtract_sizes(multiply_sizes(size, blocks[i]), margins[i]);
    }
  }
  c.set({dims});
}

void move_depth(Context& c) {
  const auto format = c.attribute<std::string>("data_format");
  if (format.ends_with("VECT_C")) return c.set(of_rank(5));
  const auto block = c.attribute<std::int64_t>("block_size");
  const bool deepens = c.op() == "SpaceToDepth";
  const int channels = format == "NCHW" ? 1 : 3;
  Ints dims = c.dims(0, 4);
  for (int axis = 1; axis < 4; ++axis) {
    const Adjustment scale = (axis == channels) == deepens ? multiply_sizes : divide_size;
    dims[axis] = scale(dims[axis], axis == channels ? multiply_sizes(block, block) : block);
  }
  c.set({dims});
}

void reverse_partly(Context& c) {
  for (const std::int64_t axis : c.ints(1).value_or(Ints{})) size_along(c.shape(0), axis);
}

void one_hot_partly(Context& c) {
  const auto depth = c.integer(1);
  require(depth.value_or(0) >= 0, "the depth cannot be {}", depth.value_or(0));
  c.set(with_new_axis(c.shape(0), c.attribute<std::int64_t>("axis"), depth.value_or(unknown)));
}

void diagonal_part_partly(Context& c) {
  const int rank = rank_of(c.shape(0));
  if (rank < 0) return;
  require(rank > 0 && rank % 2 == 0, "shape {} must have an even rank", c.shape(0));
  c.set(merge_shapes(axes_before(c.shape(0), rank / 2), axes_from(c.shape(0), rank / 2)));
}

void stitch_partly(Context& c) {
  const int count = c.input_count() / 2;
  PartialShape row;
  std::int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    const auto indices = rows < 0 ? std::nullopt : c.ints(i);
    if (!indices) rows = unknown;
    for (const std::int64_t index : indices.value_or(Ints{})) rows = std::max(rows, index + 1);
    if (const int rank = rank_of(c.shape(i)); rank >= 0) {
      merge_shapes(c.shape(i), axes_before(c.shape(count + i), rank));
      row = merge_shapes(row, axes_from(c.shape(count + i), rank));
    }
  }
  c.set(with_new_axis(row, 0, rows));
}

}  // namespace

RuleRegistrations array_rules() {
  return {
      {"Pack", "", pack_partly},
      {"ConcatV2", "",
       [](Context& c) { concatenate_partly(c, c.input_count() - 1, 0, c.input_count() - 1); }},
      {"Concat", "", [](Context& c) { concatenate_partly(c, 0, 1, c.input_count() - 1); }},
      {"QuantizedConcat", "-> [*], []",
       [](Context& c) { concatenate_partly(c, 0, 1, c.input_count() / 3); }},
      {"ParallelConcat", "-> [@shape]"},
      {"Transpose ConjugateTranspose", "", transpose_partly},
      {"Tile", "", tile_partly},
      {"Pad PadV2 MirrorPad", "[*], [? 2] -> [*]", pad_partly<add_sizes>},
      {"MirrorPadGrad", "[*], [? 2] -> [*]", pad_partly<subtract_sizes>},
      {"SpaceToBatchND BatchToSpaceND", "", move_blocks},
      {"SpaceToBatch BatchToSpace", "[? ? ? ?] -> [*]", move_blocks},
      {"SpaceToDepth DepthToSpace", "", move_depth},
      {"Reverse", "[S], [?] -> [S]"},
      {"ReverseV2", "[S], [?] -> [S]", reverse_partly},
      {"OneHot", "", one_hot_partly},
      {"Diag", "[n S] -> [n S n S]"},
      {"DiagPart", "", diagonal_part_partly},
      {"MatrixDiag", "[B n] -> [B n n]"},
      {"MatrixDiagPart", "[B ? ?] -> [B ?]", by_stand_ins},
      {"MatrixDiagPartV2 MatrixDiagPartV3", "[* ? ?], [*], []", by_stand_ins},
      {"MatrixSetDiag", "[B m n], [B ?] -> [B m n]"},
      {"MatrixSetDiagV2 MatrixSetDiagV3", "[B m n] -> [B m n]"},
      {"DynamicStitch ParallelDynamicStitch", "", stitch_partly},
  };
}

}  // namespace troupe::inference
