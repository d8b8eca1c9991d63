#pragma once

#include <filesystem>

namespace troupe::c_api {

/// An empty file that is to take the place of another. It is removed unless it has been moved.
class TemporaryFile {
 public:
  /// It lies beside `target`, and nobody may read it who may not read that file.
  explicit TemporaryFile(const std::filesystem::path& target);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace troupe::c_api
