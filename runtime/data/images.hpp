#pragma once

#include "messages/support/function_ref.hpp"
#include "runtime/data/row_source.hpp"

// Images as keras.utils.image_dataset_from_directory gives them: from 0 to 255, and resized by
// bilinear interpolation, whatever their aspect ratio.
namespace troupe {

/// The rows of `spec` as images: [height, width, channels], [height, width] in grey, or a flat row,
/// which takes the pixels as they are. Open sizes get Keras's defaults.
DataColumn image_column(const TensorSpec& spec);

/// Decodes `count` images on up to `threads` threads, which call `file(i)` for their bytes.
Tensor decode_images(const DataColumn& column, std::int64_t count, int threads,
                     FunctionRef<std::string(std::int64_t)> file);

}  // namespace troupe
