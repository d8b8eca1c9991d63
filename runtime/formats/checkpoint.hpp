#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "troupe/tensor.hpp"

namespace troupe {

/// The CRC-32C of a numeric tensor's bytes, rotated and offset as LevelDB and TensorFlow store it.
std::uint32_t masked_checksum(const Tensor& tensor);

/// A TensorFlow checkpoint: an index, which is a LevelDB table, and shards of raw bytes.
class Checkpoint {
 public:
  /// `prefix` is the index's path without ".index".
  explicit Checkpoint(std::filesystem::path prefix);

  /// Verifies the checksum. Errors name the file and the key.
  Tensor read(const std::string& key) const;
  /// An entry of any kind, as its shard holds it.
  Tensor read_bytes(const std::string& key) const;
  /// Serialised, with the header under the empty key.
  const std::map<std::string, std::string>& entries() const { return entries_; }

 private:
  std::string shard_path(int shard) const;
  std::string index_path() const { return prefix_.string() + ".index"; }

  std::filesystem::path prefix_;
  int shards_ = 0;
  std::map<std::string, std::string> entries_;
};

}  // namespace troupe
