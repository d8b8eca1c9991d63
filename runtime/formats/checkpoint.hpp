#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "troupe/tensor.hpp"

namespace troupe {

/// A TensorFlow checkpoint: an index, which is a LevelDB table, and shards of raw bytes.
class Checkpoint {
 public:
  /// `prefix` is the index's path without ".index".
  explicit Checkpoint(std::filesystem::path prefix);

  /// Verifies the checksum. Errors name the file and the key.
  Tensor read(const std::string& key) const;

 private:
  std::string index_path() const { return prefix_.string() + ".index"; }

  std::filesystem::path prefix_;
  int shards_ = 0;
  /// Serialised entries.
  std::map<std::string, std::string> entries_;
};

}  // namespace troupe
