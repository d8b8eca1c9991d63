#pragma once

#include <map>
#include <string_view>

#include "runtime/formats/io/input_file.hpp"

// Files of arrays. A reader that is given an InputFile takes over after the first four bytes.
namespace troupe {

inline constexpr std::size_t magic_bytes = 4;

bool is_npy(std::string_view magic);
Tensor read_npy(InputFile& file);

/// A .npy file in its two pieces.
struct NpyBytes {
  explicit NpyBytes(const Tensor& tensor);

  std::string header;
  /// Of any dtype but string.
  Tensor elements;
};

bool is_zip(std::string_view magic);
/// The array called `name`. Unless that `is_required`, an archive's only array will do.
Tensor read_npz(const std::filesystem::path& file, std::string_view name, bool is_required);
void write_npz(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors);

/// The format of MNIST and its relatives.
bool is_idx(std::string_view magic);
Tensor read_idx(InputFile& file, std::string_view magic);

}  // namespace troupe
