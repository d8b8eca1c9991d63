#pragma once

#include <string_view>

#include "runtime/formats/input_file.hpp"

// Files that hold one array. Each reader takes over after the first four bytes.
namespace troupe {

inline constexpr std::size_t magic_bytes = 4;

bool is_npy(std::string_view magic);
Tensor read_npy(InputFile& file);
/// All that precedes the elements in a .npy file.
std::string npy_header(const TensorType& type);

/// The format of MNIST and its relatives.
bool is_idx(std::string_view magic);
Tensor read_idx(InputFile& file, std::string_view magic);

}  // namespace troupe
