#include "devices/ops/image/image_codecs.hpp"

#include <limits>

#include "devices/ops/image/formats/bmp_format.hpp"
#include "devices/ops/image/formats/gif_format.hpp"
#include "devices/ops/image/formats/png_format.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/string/strings.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Returns "JPEG", "PNG", "GIF", "BMP" or nothing.
std::string_view format_by_magic(std::string_view contents) {
  if (contents.starts_with("\xff\xd8\xff")) return "JPEG";
  if (contents.starts_with("\x89PNG\r\n\x1a\n")) return "PNG";
  if (contents.starts_with("GIF8")) return "GIF";
  return contents.starts_with("BM") ? "BMP" : "";
}

std::string_view image_file_format(std::string_view contents) {
  require(is_image_file(contents), "the {} bytes are not a JPEG, a PNG, a GIF or a BMP",
          contents.size());
  return format_by_magic(contents);
}

/// DecodeJpeg, DecodePng and DecodeGif all read each other's files.
bool decodes_format(std::string_view op, std::string_view format) {
  if (op == "DecodeAndCropJpeg") return format == "JPEG";
  return op == "DecodeImage" || (op == "DecodeBmp") == (format == "BMP");
}

JpegReadOptions jpeg_read_options(const Operation& op) {
  if (!op.op().ends_with("Jpeg")) return {};
  const auto ratio = op.attribute<std::int64_t>("ratio");
  require(ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8,
          "ratio must be 1, 2, 4 or 8, got {}", ratio);
  const auto dct = op.attribute<std::string>("dct_method");
  require(dct.empty() || dct == "INTEGER_FAST" || dct == "INTEGER_ACCURATE",
          "dct_method must be '', 'INTEGER_FAST' or 'INTEGER_ACCURATE', got '{}'", dct);
  JpegReadOptions options{.ratio = static_cast<int>(ratio),
                          .fancy_upsampling = op.attribute<bool>("fancy_upscaling"),
                          .accurate_dct = dct == "INTEGER_ACCURATE",
                          .recovers = op.attribute<bool>("try_recover_truncated"),
                          .acceptable_fraction = op.attribute<float>("acceptable_fraction")};
  if (op.input_count() > 1) {
    op.require_type(1, {DType::int32, {4}});
    const Ints window = op.ints(1);
    options.crop = {window[0], window[1], window[2], window[3]};
  }
  return options;
}

template <class From, class To>
Tensor scaled_samples(const Tensor& image, To scale) {
  return Tensor::build(dtype_of<To>(), image.shape(), [&](void* memory) {
    const From* from = image.values<From>().data();
    To* to = static_cast<To*>(memory);
    const std::int64_t count = image.shape().elements();
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(from[i] * scale);
  });
}

/// Floats go from 0 to 1.
Tensor with_sample_dtype(const Tensor& image, DType dtype) {
  if (image.dtype() == dtype) return image;
  if (dtype == DType::uint16) return scaled_samples<std::uint8_t>(image, std::uint16_t{256});
  return image.dtype() == DType::uint8 ? scaled_samples<std::uint8_t>(image, 1.0F / 255)
                                       : scaled_samples<std::uint16_t>(image, 1.0F / 65535);
}

Tensor decode_gif_frames(const Operation& op, std::string_view contents, int channels) {
  require(channels == 0 || channels == 3, "a GIF cannot be decoded to {} channels", channels);
  const bool expands = op.op() == "DecodeGif" || op.attribute<bool>("expand_animations");
  Tensor frames = read_gif(contents, !expands && op.op() == "DecodeImage");
  if (expands) return frames;
  const Shape& shape = frames.shape();
  require(shape[0] == 1, "the GIF has {} frames, which need DecodeGif or DecodeImage", shape[0]);
  return frames.reshaped({shape[1], shape[2], shape[3]});
}

Tensors decode_image(const Operation& op) {
  JpegReadOptions jpeg = jpeg_read_options(op);
  const auto wanted = op.op() == "DecodeGif" ? 3 : op.attribute<std::int64_t>("channels");
  require(wanted >= 0 && wanted <= 4 && wanted != 2, "channels must be 0, 1, 3 or 4, got {}",
          wanted);
  const int channels = jpeg.channels = static_cast<int>(wanted);
  const DType dtype = op.attributes().get("dtype", DType::uint8);
  const std::string& contents = string_value(op, 0);
  const std::string_view format = image_file_format(contents);
  require(decodes_format(op.op(), format), "the image is a {}, which needs DecodeImage", format);

  Tensor image;
  if (format == "JPEG") {
    image = read_jpeg(contents, jpeg);
  } else if (format == "PNG") {
    image = read_png(contents, channels, dtype != DType::uint8);
    // Only a PNG's white stays white in 16 bits.
    if (image.dtype() == DType::uint8 && dtype != DType::uint8) {
      image = scaled_samples<std::uint8_t>(image, std::uint16_t{257});
    }
  } else if (format == "GIF") {
    image = decode_gif_frames(op, contents, channels);
  } else {
    require(channels != 1, "a BMP cannot be decoded to 1 channel");
    image = read_bmp(contents, channels);
  }
  if (const Shape shape = image.shape(); op.op() == "DecodeGif" && shape.rank() == 3) {
    image = image.reshaped({1, shape[0], shape[1], shape[2]});
  }
  return {with_sample_dtype(image, dtype)};
}

Tensors extract_jpeg_shape(const Operation& op) {
  const Shape shape = read_jpeg_shape(string_value(op, 0));
  return {index_tensor(Ints(shape.begin(), shape.end()), op.attribute<DType>("output_type"))};
}

void require_encodable(const Shape& images) {
  require(std::ranges::max(images) < std::numeric_limits<std::int32_t>::max() &&
              images.elements() < std::numeric_limits<std::int32_t>::max(),
          "images of shape {} are too large to encode", images);
}

Types encode_jpeg(const Operation& op) {
  jpeg_write_options(op);
  op.require_rank(0, 3);
  require_encodable(op.shape(0));
  if (op.input_count() > 1) op.require_type(1, {DType::int32});
  const std::int64_t channels = op.shape(0)[2];
  require(channels == 1 || channels == 3, "a JPEG has 1 or 3 channels, got shape {}", op.shape(0));
  const auto format = op.attribute<std::string>("format");
  require(format.empty() || (format == "rgb") == (channels == 3),
          "format '{}' does not fit an image of shape {}", format, op.shape(0));
  return {{DType::string}};
}

Types encode_png(const Operation& op) {
  const auto compression = op.attribute<std::int64_t>("compression");
  require(compression >= -1 && compression <= 9, "compression must be from -1 to 9, got {}",
          compression);
  const Shape& images = op.shape(0);
  require(images.rank() >= 3, "images must have at least 3 dimensions, got shape {}", images);
  require_encodable(images);
  const std::int64_t channels = images[images.rank() - 1];
  require(channels >= 1 && channels <= 4, "a PNG has 1 to 4 channels, got shape {}", images);
  return {{DType::string, Shape(std::span(images.begin(), images.end() - 3))}};
}

/// A sample takes about as long as this many multiply-adds.
template <int PerSample>
double image_encoding_work(const Operation& op) {
  return PerSample * static_cast<double>(op.shape(0).elements());
}

}  // namespace

bool is_image_file(std::string_view contents) {
  return !format_by_magic(contents).empty();
}

Tensor decode_still_image(std::string_view contents, int channels) {
  const std::string_view format = image_file_format(contents);
  if (format == "JPEG" && channels != 4) return read_jpeg(contents, {.channels = channels});
  if (format == "PNG") return read_png(contents, channels, false);
  if (format == "BMP" && channels != 1) return read_bmp(contents, channels);
  require(format == "GIF" && (channels == 0 || channels == 3),
          "a {} cannot be decoded to {} channel{}", format, channels, channels == 1 ? "" : "s");
  const Tensor frame = read_gif(contents, true);
  return frame.reshaped({frame.shape()[1], frame.shape()[2], frame.shape()[3]});
}

int checked_jpeg_quality(std::int64_t quality) {
  require(quality >= 0 && quality <= 100, "quality must be from 0 to 100, got {}", quality);
  return static_cast<int>(quality);
}

JpegWriteOptions jpeg_write_options(const Operation& op) {
  if (op.op() != "EncodeJpeg") return {};
  return {.quality = checked_jpeg_quality(op.attribute<std::int64_t>("quality")),
          .progressive = op.attribute<bool>("progressive"),
          .optimises_size = op.attribute<bool>("optimize_size"),
          .downsamples_chroma = op.attribute<bool>("chroma_downsampling"),
          .density_per_cm = op.attribute<std::string>("density_unit") == "cm",
          .x_density = static_cast<std::uint16_t>(op.attribute<std::int64_t>("x_density")),
          .y_density = static_cast<std::uint16_t>(op.attribute<std::int64_t>("y_density")),
          .xmp_metadata = op.attribute<std::string>("xmp_metadata")};
}

OpRegistrations image_codec_ops() {
  const std::string jpeg_reading =
      " -> image: uint8; channels = 0, ratio = 1, fancy_upscaling = true, "
      "try_recover_truncated = false, acceptable_fraction = 1.0, dct_method = ''";
  return {
      {"DecodeAndCropJpeg(contents: string, crop_window: int32)" + jpeg_reading, decode_image},
      {"DecodeBmp(contents: string) -> image: uint8; channels = 0", decode_image},
      {"DecodeGif(contents: string) -> image: uint8", decode_image},
      {"DecodeImage(contents: string) -> image: dtype; channels = 0, "
       "dtype in uint8|uint16|float32 = uint8, expand_animations = true",
       decode_image},
      {"DecodeJpeg(contents: string)" + jpeg_reading, decode_image},
      {"DecodePng(contents: string) -> image: dtype; channels = 0, dtype in uint8|uint16 = uint8",
       decode_image},
      {"EncodeJpeg(image: uint8) -> contents: string; format in ''|'grayscale'|'rgb' = '', "
       "quality = 95, progressive = false, optimize_size = false, chroma_downsampling = true, "
       "density_unit in 'in'|'cm' = 'in', x_density = 300, y_density = 300, xmp_metadata = ''",
       encode_jpeg, Trait::none, image_encoding_work<100>},
      {"EncodeJpegVariableQuality(images: uint8, quality: int32) -> contents: string", encode_jpeg,
       Trait::none, image_encoding_work<100>},
      {"EncodePng(image: T) -> contents: string; compression = -1, T in uint8|uint16 = uint8",
       encode_png, Trait::none, image_encoding_work<2000>},
      {"ExtractJpegShape(contents: string) -> image_shape: output_type; "
       "output_type in index = int32",
       extract_jpeg_shape},
  };
}

}  // namespace troupe
