#pragma once

#include <set>

#include "runtime/formats/checkpoint/checkpoint.hpp"

namespace troupe {

/// Writes a checkpoint again, in one shard, with new values for some entries. All the others stay
/// as they were, whatever their kind, and so do the fields that Troupe does not know.
class CheckpointWriter {
 public:
  /// Reads the entries that are not `replaced` now, so that `source` is not needed later.
  CheckpointWriter(const Checkpoint& source, const std::set<std::string>& replaced);

  /// An upper bound of the size of the files that `write` creates.
  std::size_t bytes() const;

  /// `values` has a tensor of the entry's own type for each replaced key.
  void write(const std::filesystem::path& prefix,
             const std::map<std::string, Tensor>& values) const;

 private:
  std::map<std::string, std::string> entries_;
  std::map<std::string, Tensor> kept_bytes_;
};

}  // namespace troupe
