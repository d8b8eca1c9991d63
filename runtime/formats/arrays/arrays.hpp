#pragma once

#include <map>
#include <string_view>

#include "runtime/formats/io/input_file.hpp"

// The formats of array files. A reader that is given an InputFile expects that the first four bytes
// have been read already.
namespace troupe {

inline constexpr std::size_t magic_bytes = 4;

bool is_npy(std::string_view magic);
Tensor read_npy(InputFile& file);

/// A .npy file's header and data, which are written without a copy.
struct NpyBytes {
  explicit NpyBytes(const Tensor& tensor);

  std::string header;
  /// The data. Strings are stored as padded rows of bytes.
  Tensor elements;
};

bool is_zip(std::string_view magic);
/// Reads the array called `name`. Unless `is_required`, an archive's only array will do.
Tensor read_npz(const std::filesystem::path& file, std::string_view name, bool is_required);
void write_npz(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors);

/// The format of MNIST and its relatives.
bool is_idx(std::string_view magic);
Tensor read_idx(InputFile& file, std::string_view magic);

}  // namespace troupe
