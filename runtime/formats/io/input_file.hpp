#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "messages/core/buffer.hpp"
#include "messages/support/unique_fd.hpp"

namespace troupe {

/// Reads a whole file. Errors do not name the file, because the callers do.
std::string read_whole(const std::filesystem::path& path);
std::string read_whole(const UniqueFd& file);

/// Throws unless `path` leads to a regular file. A pipe or a device in a model might never end.
UniqueFd open_regular_file(const std::filesystem::path& path);
std::int64_t size_of_file(const UniqueFd& file);
void read_at(const UniqueFd& file, std::int64_t offset, void* memory, std::size_t count);

/// A file, or a member of an archive, that is read from front to back. Its errors do not name it:
/// callers do.
class InputFile {
 public:
  /// The most that deflate can achieve.
  static constexpr std::size_t max_compression_ratio = 1032;

  struct Source {
    /// Reads as many of `count` bytes as there are, and says how many.
    std::function<std::size_t(void* memory, std::size_t count)> read;
    /// An upper bound of the bytes that `read` can yield.
    std::size_t max_bytes = 0;
  };

  /// Decompresses the file if it is gzipped.
  explicit InputFile(const std::filesystem::path& path);
  explicit InputFile(Source source) : source_(std::move(source)) {}

  /// Up to `count` bytes.
  std::string read_some(std::size_t count);
  /// Both overloads throw DataLoss if the file ends first.
  std::string read(std::size_t count);
  Tensor read(const TensorType& type, bool big_endian);

  /// Throws DataLoss unless the file ends here. That also verifies an archive's checksum.
  void expect_end();

 private:
  void require_room_for(std::size_t count) const;

  Source source_;
};

/// numpy and TensorFlow take any byte but 0 as true, and C++ does not.
void normalise_bools(DType dtype, void* memory, std::size_t bytes);

}  // namespace troupe
