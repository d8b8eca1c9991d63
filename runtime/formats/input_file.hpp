#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "messages/buffer.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace troupe {

/// Throws what `errno` says, under the nearest status code.
[[noreturn]] void fail_with_errno(std::string_view action);

/// A file's bytes as they are. Its errors do not name it: callers do.
std::string read_whole(const std::filesystem::path& path);

/// A file that is read from front to back, and unpacked if it is gzipped. Its errors do not name
/// it: callers do.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// Up to `count` bytes.
  std::string read_some(std::size_t count);
  /// These throw DataLoss if the file ends first.
  std::string read(std::size_t count);
  Tensor read(const TensorType& type, bool big_endian);

  /// Throws DataLoss unless the file ends here. That also verifies a gzip checksum.
  void expect_end();

 private:
  struct Closer {
    void operator()(gzFile_s* file) const;
  };

  std::size_t read_into(void* memory, std::size_t count);
  void require_room_for(std::size_t count);

  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, Closer> file_;
};

}  // namespace troupe
