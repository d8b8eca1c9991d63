#pragma once

#include <filesystem>

#include "troupe/tensor.hpp"

namespace troupe {

/// Reads a numeric array from a .npy or an IDX file, gzipped or not. The name does not matter.
TROUPE_API Tensor load_tensor(const std::filesystem::path& file);

/// Writes a numeric tensor as .npy.
TROUPE_API void save_tensor(const std::filesystem::path& file, const Tensor& tensor);

}  // namespace troupe
