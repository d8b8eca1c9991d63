// Ops that move blocks of an image into its batch or its channels, and back.
#include "devices/ops/array/padding.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/piecewise.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// The block sizes of the axes after the batch, and their paddings or crops.
struct Blocks {
  Shape sizes;
  std::vector<AxisPadding> paddings;
};

std::int64_t square_block_size(const Operation& op) {
  op.require_rank(0, 4);
  const auto size = op.attributes().get<std::int64_t>("block_size");
  require(size >= 2, "block_size must be at least 2, got {}", size);
  return size;
}

Blocks blocks_of(const Operation& op) {
  Shape sizes;
  if (op.op().ends_with("ND")) {
    sizes = Shape(index_vector(op, 1));
  } else {
    sizes = {square_block_size(op), square_block_size(op)};
  }
  require(sizes.elements() > 0, "blocks of shape {} are empty", sizes);
  require_min_rank(op, 0, sizes.rank() + 1);
  return {sizes, paddings_of(op, op.input_count() - 1, sizes.rank())};
}

/// The copies from `space` into `batch`, which is read as [block sizes..., space's batch, ...].
std::vector<Rearrangement::Copy> copies_to_batch(const Shape& space, const Shape& batch,
                                                 const Blocks& blocks) {
  if (space.elements() == 0) return {};
  const Ints space_strides = strides_of(space);
  const Ints batch_strides = strides_of(batch);
  const Ints block_strides = strides_of(blocks.sizes);
  AxisPieces axes{{{0, 0, {space[0], space_strides[0], batch_strides[0]}}}};
  for (int i = 0; i < blocks.sizes.rank(); ++i) {
    const std::int64_t size = blocks.sizes[i];
    const std::int64_t step = space_strides[i + 1];
    const std::int64_t next_block = batch_strides[i + 1];
    const std::int64_t within_block = block_strides[i] * space[0] * batch_strides[0];
    // Positions count along the padded axis. The paddings may cut its first and last block.
    const std::int64_t begin = blocks.paddings[i].before;
    const std::int64_t end = begin + space[i + 1];
    const std::int64_t whole_begin = std::min((begin + size - 1) / size * size, end);
    const std::int64_t whole_end = std::max(end / size * size, whole_begin);
    const auto piece = [&](std::int64_t position, std::int64_t count, std::int64_t length) {
      return AxisPiece{(position - begin) * step,
                       (position / size * next_block) + (position % size * within_block),
                       {length, step, within_block},
                       {count, length * step, next_block}};
    };
    const std::int64_t whole_blocks = (whole_end - whole_begin) / size;
    axes.push_back({piece(begin, 1, whole_begin - begin), piece(whole_end, 1, end - whole_end)});
    if (whole_blocks > 0) axes.back().push_back(piece(whole_begin, whole_blocks, size));
  }
  axes.push_back({{0, 0, {space.elements(blocks.sizes.rank() + 1, space.rank()), 1, 1}}});
  return piecewise_copies(axes);
}

Rearrangement space_to_batch(const Operation& op) {
  const Shape& space = op.shape(0);
  const Blocks blocks = blocks_of(op);
  Shape batch{Shape{space[0], blocks.sizes.elements()}.elements()};
  for (int i = 0; i < blocks.sizes.rank(); ++i) {
    const std::int64_t padded = blocks.paddings[i].before + space[i + 1] + blocks.paddings[i].after;
    require(padded % blocks.sizes[i] == 0, "axis {} of {}, padded to {}, is no multiple of {}",
            i + 1, space, padded, blocks.sizes[i]);
    batch.push_back(padded / blocks.sizes[i]);
  }
  batch = followed_by(batch, space, batch.rank());
  const bool has_padding = batch.elements() > space.elements();
  return {{{op.dtype(0), batch}}, copies_to_batch(space, batch, blocks), has_padding};
}

Rearrangement batch_to_space(const Operation& op) {
  const Shape& batch = op.shape(0);
  const Blocks blocks = blocks_of(op);
  require(batch[0] % blocks.sizes.elements() == 0, "the batch of {} does not fill blocks of {}",
          batch, blocks.sizes);
  Shape space{batch[0] / blocks.sizes.elements()};
  for (int i = 0; i < blocks.sizes.rank(); ++i) {
    const std::int64_t uncropped = Shape{batch[i + 1], blocks.sizes[i]}.elements();
    space.push_back(uncropped - blocks.paddings[i].before - blocks.paddings[i].after);
  }
  space = followed_by(space, batch, space.rank());
  Rearrangement result{{{op.dtype(0), space}}, copies_to_batch(space, batch, blocks)};
  for (Rearrangement::Copy& copy : result.copies) std::swap(copy.from, copy.to);
  return result;
}

/// Which axes of an image are which.
struct ImageAxes {
  int height;
  int width;
  int channels;
};

ImageAxes image_axes(const Operation& op) {
  const auto format = op.attribute<std::string>("data_format");
  return format == "NHWC" ? ImageAxes{1, 2, 3} : ImageAxes{2, 3, 1};
}

/// The elements of the image `space`, in the order that they have once its blocks are channels.
StridedView in_depth_order(const Shape& space, const ImageAxes& axes, std::int64_t size) {
  const Ints strides = strides_of(space);
  StridedView view;
  for (int axis = 0; axis < space.rank(); ++axis) {
    if (axis == axes.channels) {
      view.push_back(size, strides[axes.height]);
      view.push_back(size, strides[axes.width]);
    }
    const std::int64_t step = axis == axes.height || axis == axes.width ? size : 1;
    view.push_back(space[axis] / step, strides[axis] * step);
  }
  return view;
}

Rearrangement space_to_depth(const Operation& op) {
  const std::int64_t size = square_block_size(op);
  const ImageAxes axes = image_axes(op);
  const Shape& space = op.shape(0);
  require(space[axes.height] % size == 0 && space[axes.width] % size == 0,
          "the height and width of {} are not multiples of {}", space, size);
  const Shape depth = space.with(axes.height, space[axes.height] / size)
                          .with(axes.width, space[axes.width] / size)
                          .with(axes.channels, Shape{size, size, space[axes.channels]}.elements());
  if (depth.elements() == 0) return {{{op.dtype(0), depth}}};
  return Rearrangement::reading(0, in_depth_order(space, axes, size), {op.dtype(0), depth});
}

Rearrangement depth_to_space(const Operation& op) {
  const std::int64_t size = square_block_size(op);
  const ImageAxes axes = image_axes(op);
  const Shape& depth = op.shape(0);
  const std::int64_t area = Shape{size, size}.elements();
  require(depth[axes.channels] % area == 0, "the depth of {} is not a multiple of {}", depth, area);
  const Shape space = depth.with(axes.channels, depth[axes.channels] / area)
                          .with(axes.height, Shape{depth[axes.height], size}.elements())
                          .with(axes.width, Shape{depth[axes.width], size}.elements());
  if (space.elements() == 0) return {{{op.dtype(0), space}}};
  return {{{op.dtype(0), space}}, {{whole(depth), in_depth_order(space, axes, size)}}};
}

}  // namespace

OpRegistrations space_to_batch_ops() {
  return {
      {"SpaceToBatch(input: T, paddings: Tpaddings) -> output: T; "
       "Tpaddings in index = int32, block_size: int",
       space_to_batch},
      {"SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings) -> output: T; "
       "Tblock_shape, Tpaddings in index = int32",
       space_to_batch},
      {"BatchToSpace(input: T, crops: Tidx) -> output: T; Tidx in index = int32, block_size: int",
       batch_to_space},
      {"BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops) -> output: T; "
       "Tblock_shape, Tcrops in index = int32",
       batch_to_space},
      {"SpaceToDepth(input: T) -> output: T; "
       "block_size: int, data_format in 'NHWC'|'NCHW' = 'NHWC'",
       space_to_depth},
      {"DepthToSpace(input: T) -> output: T; "
       "block_size: int, data_format in 'NHWC'|'NCHW' = 'NHWC'",
       depth_to_space},
  };
}

}  // namespace troupe
