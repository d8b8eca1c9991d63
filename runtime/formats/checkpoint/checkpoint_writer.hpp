#pragma once

#include <set>

#include "runtime/formats/checkpoint/checkpoint.hpp"

namespace troupe {

/// Writes a checkpoint in one shard.
class CheckpointWriter {
 public:
  /// Starts with no entries.
  CheckpointWriter();
  /// Starts with the entries of `source`. Those that are not `replaced` stay as they are, whatever
  /// their kind, and so do the fields that Troupe does not know. They are read now, so that
  /// `source` is not needed later.
  CheckpointWriter(const Checkpoint& source, const std::set<std::string>& replaced);

  /// Numbers are not copied. Throws InvalidArgument if the name is taken.
  void add(const std::string& name, const Tensor& value);
  /// Adds `value` as one slice of a tensor whose shape is `whole`.
  void add_slice(const std::string& name, const Shape& whole, const Slice& slice,
                 const Tensor& value);

  /// An upper bound of the size of the files that `write` creates.
  std::size_t bytes() const;

  /// `values` has a tensor of the entry's own type for each replaced key.
  void write(const std::filesystem::path& prefix,
             const std::map<std::string, Tensor>& values) const;
  /// Writes only the shard, and returns the index that belongs to it.
  CheckpointIndex write_shard(const std::filesystem::path& file,
                              const std::map<std::string, Tensor>& values = {}) const;

 private:
  CheckpointIndex entries_;
  std::map<std::string, Tensor> kept_bytes_;
};

}  // namespace troupe
