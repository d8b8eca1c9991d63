#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "messages/support/unique_fd.hpp"
#include "troupe/tensor.hpp"
#include "troupe_saved_model.pb.h"

namespace troupe {

/// The CRC-32C of a numeric tensor's bytes, rotated and offset as LevelDB and TensorFlow store it.
std::uint32_t masked_checksum(const Tensor& tensor);

/// A TensorFlow checkpoint: an index, which is a LevelDB table, and shards of raw bytes. It keeps
/// its files open, so a save that replaces them meanwhile changes nothing.
class Checkpoint {
 public:
  /// `prefix` is the index's path without ".index".
  explicit Checkpoint(std::filesystem::path prefix);

  struct Restored {
    Tensor value;
    /// The entry whose bytes are exactly this value's, if there is one.
    std::optional<std::string> key;
  };

  /// The tensor called `name`, or a slice of it in RestoreV2's notation, however it was cut when it
  /// was saved. Verifies checksums. Errors name the file and the tensor.
  Restored read(const std::string& name, const std::string& slice = "") const;
  /// The total size of the shards that exist.
  std::size_t shard_bytes() const;
  /// The raw bytes of an entry of any kind.
  Tensor read_bytes(const std::string& key) const;
  /// The serialised entries, with the header under the empty key.
  const std::map<std::string, std::string>& entries() const { return entries_; }

 private:
  /// False if the index was replaced before the shards were open.
  bool open_files();
  std::shared_ptr<const UniqueFd> shard(int index) const;
  schema::CheckpointEntry entry(const std::string& key) const;
  std::string shard_path(int shard) const;
  std::string index_path() const { return prefix_.string() + ".index"; }

  std::filesystem::path prefix_;
  int shards_ = 0;
  /// Keyed by shard number. A missing shard is an error only if it is needed.
  std::map<int, std::shared_ptr<const UniqueFd>> open_shards_;
  std::map<std::string, std::string> entries_;
};

}  // namespace troupe
