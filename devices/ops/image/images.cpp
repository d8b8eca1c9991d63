#include "devices/ops/nn/window.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/dtypes.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

const Shape& images_of(const Operation& op, int input = 0) {
  op.require_rank(input, 4);
  const DType dtype = op.dtype(input);
  require(is_floating(dtype) || is_integer(dtype), "images cannot be {}", dtype);
  return op.shape(input);
}

void require_pixels(const Shape& images) {
  require(images.elements(1, 4) > 0, "images of shape {} are empty", images);
}

/// `batch` images like input 0, with the height and width in input `size`.
Shape sized(const Operation& op, std::int64_t batch, int size) {
  op.require_type(size, {DType::int32, {2}});
  const Ints sides = op.ints(size);
  require(sides[0] > 0 && sides[1] > 0, "a size must be positive, got [{},{}]", sides[0], sides[1]);
  return {batch, sides[0], sides[1], op.shape(0)[3]};
}

void require_one_alignment(const Operation& op) {
  require(!op.attributes().get("align_corners", false) ||
              !op.attributes().get("half_pixel_centers", false),
          "align_corners and half_pixel_centers exclude each other");
}

Types resize(const Operation& op) {
  require_one_alignment(op);
  require_pixels(images_of(op));
  const bool keeps_dtype = op.op().starts_with("ResizeNearest");
  return {{keeps_dtype ? op.dtype(0) : DType::float32, sized(op, op.shape(0)[0], 1)}};
}

Types resize_grad(const Operation& op) {
  require_one_alignment(op);
  const Shape& gradient = images_of(op);
  const Shape& original = images_of(op, 1);
  require(op.dtype(0) == DType::float32 && is_floating(op.dtype(1)) && gradient[0] == original[0] &&
              gradient[3] == original[3],
          "{} is no gradient for resizing {}", to_string(op.input(0)), to_string(op.input(1)));
  return {op.input(1)};
}

/// The gradient takes the original images where the op takes the new size.
Types scale_and_translate(const Operation& op) {
  op.require_type(2, {DType::float32, {2}});
  op.require_type(3, {DType::float32, {2}});
  return op.op().ends_with("Grad") ? resize_grad(op) : resize(op);
}

/// Returns how many there are.
std::int64_t require_boxes(const Operation& op) {
  op.require_rank(1, 2);
  const std::int64_t boxes = op.shape(1)[0];
  op.require_type(1, {DType::float32, {boxes, 4}});
  op.require_type(2, {DType::int32, {boxes}});
  const auto method = op.attributes().get<std::string>("method", "bilinear");
  require(method == "bilinear" || method == "nearest", "method '{}' is unknown", method);
  return boxes;
}

Types crop_and_resize(const Operation& op) {
  require(images_of(op).elements(1, 3) > 0, "images of shape {} are empty", op.shape(0));
  return {{DType::float32, sized(op, require_boxes(op), 3)}};
}

Types crop_and_resize_grad_image(const Operation& op) {
  const Shape& crops = images_of(op);
  op.require_type(3, {DType::int32, {4}});
  const Shape images = op.shape_value(3);
  require(op.dtype(0) == DType::float32 && crops[0] == require_boxes(op) && crops[3] == images[3] &&
              crops.elements(1, 3) > 0 && images.elements(1, 3) > 0,
          "{} is no gradient for {} crops of {}", to_string(op.input(0)), op.shape(1)[0], images);
  const DType dtype = op.attributes().get<DType>("T");
  require(is_floating(dtype), "a gradient cannot be {}", dtype);
  return {{dtype, images}};
}

Types projective_transform(const Operation& op) {
  const std::int64_t batch = images_of(op)[0];
  op.require_rank(1, 2);
  op.require_type(1, {DType::float32, {op.shape(1)[0] == 1 ? 1 : batch, 8}});
  if (op.input_count() > 3) op.require_type(3, {DType::float32, {}});
  return {{op.dtype(0), sized(op, batch, 2)}};
}

Types extract_patches(const Operation& op) {
  require(!holds_objects(op.dtype(0)), "images cannot be {}", op.dtype(0));
  return {{op.dtype(0), patch_window(op).output}};
}

Types dilation(const Operation& op) {
  images_of(op);
  return {{op.common_dtype(0, 2), patch_window(op).output}};
}

void require_colours(const Shape& shape, Code code) {
  require(shape.rank() > 0, "a scalar has no colours");
  if (shape[shape.rank() - 1] != 3) fail(code, "images of shape {} do not have 3 channels", shape);
}

Types convert_colours(const Operation& op) {
  require_colours(op.shape(0), Code::failed_precondition);
  return {op.input(0)};
}

Types adjust(const Operation& op) {
  require(op.shape(0).rank() >= 3, "images must have at least 3 dimensions, got shape {}",
          op.shape(0));
  op.require_type(1, {DType::float32, {}});
  if (op.op() != "AdjustContrastv2") require_colours(op.shape(0), Code::invalid_argument);
  return {op.input(0)};
}

}  // namespace

Window patch_window(const Operation& op) {
  const ImageFormat format;
  const auto spatial = [&](std::string_view name) {
    return format.spatial(op.attributes().get<Ints>(name), name, Code::unimplemented);
  };
  Window window{.input = format.channels_last(op.shape(0)),
                .strides = spatial("strides"),
                .dilations = spatial("rates")};
  if (op.op() == "ExtractImagePatches") {
    window.size = spatial("ksizes");
    window.slide(op, Shape{window.size[0], window.size[1], window.in_channels()}.elements());
    return window;
  }
  const Shape& filter = op.shape(1);
  require(filter.rank() == 3 && filter[2] == window.in_channels(),
          "a filter of shape {} does not fit images of shape {}", filter, window.input);
  window.size = {filter[0], filter[1]};
  window.slide(op, window.in_channels());
  return window;
}

OpDefinitions images_ops() {
  constexpr Family family = Family::own_kernel;
  using Names = std::vector<std::string_view>;
  const Names aligned{"align_corners", "half_pixel_centers"};
  const Names filtered{"kernel_type", "antialias"};
  const Names projective{"dtype", "interpolation", "fill_mode"};
  const Names patches{"ksizes", "strides", "rates", "padding"};
  return {
      {"AdjustContrastv2", {2}, family, adjust},
      {"AdjustHue", {2}, family, adjust},
      {"AdjustSaturation", {2}, family, adjust},
      {"CropAndResize", {4}, family, crop_and_resize, {"method", "extrapolation_value"}},
      {"CropAndResizeGradImage", {4}, family, crop_and_resize_grad_image, {"method"}},
      {"Dilation2D", {2}, family, dilation, {"strides", "rates", "padding"}},
      {"ExtractImagePatches", {1}, family, extract_patches, patches},
      {"HSVToRGB", {1}, family, convert_colours},
      {"ImageProjectiveTransformV2", {3}, family, projective_transform, projective},
      {"ImageProjectiveTransformV3", {4}, family, projective_transform, projective},
      {"RGBToHSV", {1}, family, convert_colours},
      {"ResizeArea", {2}, family, resize, {"align_corners"}},
      {"ResizeBicubic", {2}, family, resize, aligned},
      {"ResizeBicubicGrad", {2}, family, resize_grad, aligned},
      {"ResizeBilinear", {2}, family, resize, aligned},
      {"ResizeBilinearGrad", {2}, family, resize_grad, aligned},
      {"ResizeNearestNeighbor", {2}, family, resize, aligned},
      {"ResizeNearestNeighborGrad", {2}, family, resize, aligned},
      {"ScaleAndTranslate", {4}, family, scale_and_translate, filtered},
      {"ScaleAndTranslateGrad", {4}, family, scale_and_translate, filtered},
  };
}

}  // namespace troupe
