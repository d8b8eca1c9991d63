#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "messages/support/unique_fd.hpp"
#include "runtime/formats/checkpoint/checkpoint_index.hpp"
#include "runtime/formats/checkpoint/slices.hpp"
#include "troupe/tensor.hpp"
#include "troupe_saved_model.pb.h"

namespace troupe {

std::string index_path_of(const std::filesystem::path& prefix);
std::string shard_path_of(const std::filesystem::path& prefix, int shard, int shards);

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

  /// An entry that holds one block of a tensor.
  struct Piece {
    std::string key;
    schema::CheckpointEntry entry;
    Block block;
  };

  struct Location {
    std::string name;
    DType dtype;
    Block wanted;
    /// The entries that overlap `wanted`.
    std::vector<Piece> pieces;
  };

  /// Finds the tensor called `name`, or a slice of it in RestoreV2's notation, however it was cut
  /// when it was saved. Errors name the file and the tensor.
  Location locate(const std::string& name, const std::string& slice = "") const;
  /// Verifies checksums.
  Restored read(const Location& location) const;
  Restored read(const std::string& name, const std::string& slice = "") const {
    return read(locate(name, slice));
  }
  int shards() const { return shards_; }
  std::int64_t shard_size(int index) const;
  /// The total size of the shards that exist.
  std::size_t shard_bytes() const;
  /// The raw bytes of an entry of any kind.
  Tensor read_bytes(const std::string& key) const;
  const CheckpointIndex& entries() const { return entries_; }

 private:
  /// False if the index was replaced before the shards were open.
  bool open_files();
  std::shared_ptr<const UniqueFd> shard(int index) const;
  schema::CheckpointEntry entry(const std::string& key) const;
  std::string shard_path(int shard) const { return shard_path_of(prefix_, shard, shards_); }
  std::string index_path() const { return index_path_of(prefix_); }

  std::filesystem::path prefix_;
  int shards_ = 0;
  /// Keyed by shard number. A missing shard is an error only if it is needed.
  std::map<int, std::shared_ptr<const UniqueFd>> open_shards_;
  CheckpointIndex entries_;
};

}  // namespace troupe
