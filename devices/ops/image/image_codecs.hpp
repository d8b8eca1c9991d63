#pragma once

#include "devices/ops/image/formats/jpeg_format.hpp"
#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// EncodeJpeg's attributes. EncodeJpegVariableQuality gets the defaults.
JpegWriteOptions jpeg_write_options(const Operation& op);

/// Whether `contents` start as a JPEG, a PNG, a GIF or a BMP does.
bool is_image_file(std::string_view contents);
/// DecodeImage without animations: uint8[height, width, channels]. 0 stands for the file's own.
Tensor decode_still_image(std::string_view contents, int channels);

/// Throws unless `quality` is from 0 to 100.
int checked_jpeg_quality(std::int64_t quality);

}  // namespace troupe
