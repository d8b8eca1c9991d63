#pragma once

#include <filesystem>

#include "runtime/data/row_source.hpp"

namespace troupe {

/// Throws an Error that names the folder if it cannot be read.
std::vector<std::filesystem::directory_entry> list_folder(const std::filesystem::path& folder);

/// Whether a subfolder has images, or most of the folder's files are images. Images beside TFRecord
/// files do not count.
bool holds_images(const std::filesystem::path& folder);

/// Feeds each of `specs` with the images of a folder or with their labels, whichever it takes. The
/// classes and the order are those of keras.utils.image_dataset_from_directory.
std::unique_ptr<const RowSource> image_folder_rows(const std::string& folder,
                                                   const std::vector<TensorSpec>& specs,
                                                   int threads);

}  // namespace troupe
