#pragma once

#include <map>
#include <string>

namespace troupe {

namespace schema {
class CheckpointEntry;
}  // namespace schema

/// The serialised entries, with the header under the empty key.
using CheckpointIndex = std::map<std::string, std::string>;

/// The entries of the LevelDB table in `bytes`, with its checksums verified.
CheckpointIndex parse_checkpoint_index(std::string bytes);
std::string serialise_checkpoint_index(const CheckpointIndex& index);

/// The lists of slices of one tensor are joined. Throws InvalidArgument for any other key that is
/// taken.
void add_index_entry(CheckpointIndex& index, const std::string& key,
                     const schema::CheckpointEntry& entry);
void set_shard_count(CheckpointIndex& index, int shards);

}  // namespace troupe
