#include "runtime/c_api/files/checkpoint_files.hpp"

#include <mutex>

#include "devices/ops/support/cancellation.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/files/paths.hpp"
#include "runtime/c_api/files/temporary_file.hpp"
#include "runtime/formats/checkpoint/variables_folder.hpp"
#include "runtime/formats/io/permissions.hpp"

namespace troupe::c_api {
namespace {

namespace fs = std::filesystem;

/// 0 unless there is a checkpoint that can be read.
int count_shards(const fs::path& prefix) {
  int shards = 0;
  catch_status([&] { shards = Checkpoint(prefix).shards(); });
  return shards;
}

void remove_shards(const fs::path& prefix, int shards) {
  for (int i = 0; i < shards; ++i) unlink(shard_path_of(prefix, i, shards).c_str());
}

void write_index(const TemporaryFile& file, CheckpointIndex& index, int shards) {
  set_shard_count(index, shards);
  write_file(file.path(), {serialise_checkpoint_index(index)});
}

/// A shard's name holds the number of shards. So the new checkpoint can take effect without
/// touching the old one's shards, if its index claims one more shard, which no entry uses. False
/// if the file system has no hard links.
bool commit_under_other_names(CheckpointIndex& index, std::span<const fs::path> shards,
                              const fs::path& prefix) {
  const int claimed = static_cast<int>(shards.size()) + 1;
  const TemporaryFile interim(index_path_of(prefix));
  write_index(interim, index, claimed);
  remove_shards(prefix, claimed);
  for (int i = 0; i < std::ssize(shards); ++i) {
    if (link(shards[i].c_str(), shard_path_of(prefix, i, claimed).c_str()) == 0) continue;
    remove_shards(prefix, claimed);
    return false;
  }
  sync_folder(prefix.parent_path());
  move_path(interim.path(), index_path_of(prefix));
  return true;
}

/// Moves `shards`, which are on the disk already, to `prefix`. All that takes room is written
/// before the old checkpoint is touched.
void commit_checkpoint(CheckpointIndex index, std::span<const fs::path> shards,
                       const fs::path& prefix) {
  const int count = static_cast<int>(shards.size());
  const TemporaryFile new_index(index_path_of(prefix));
  write_index(new_index, index, count);
  // Two saves to one prefix must not leave the index of one with the shards of the other.
  static std::mutex committing;
  const std::scoped_lock lock(committing);
  // Troupe's readers would go on preferring the files of a training job's interrupted save.
  if (prefix.filename() == "variables") finish_committed_save(prefix.parent_path());
  for (int i = 0; i < count; ++i) {
    const fs::path target = shard_path_of(prefix, i, count);
    restrict_permissions_like(has_regular_file(target) ? target : fs::path(index_path_of(prefix)),
                              shards[i]);
  }
  check_cancelled();
  const CancelScope runs_to_its_end(nullptr);
  int old_count = count_shards(prefix);
  if (old_count == count && commit_under_other_names(index, shards, prefix)) ++old_count;
  for (int i = 0; i < count; ++i) move_path(shards[i], shard_path_of(prefix, i, count));
  move_path(new_index.path(), index_path_of(prefix));
  if (old_count != count) remove_shards(prefix, old_count);
}

/// Adds the entries of `part`, whose shards come after `first_shard` others.
void append_entries(const Checkpoint& part, int first_shard, CheckpointIndex& index) {
  index.try_emplace("", part.entries().at(""));
  for (const auto& [key, serialised] : part.entries()) {
    if (key.empty()) continue;
    schema::CheckpointEntry entry;
    parse_message(serialised, entry, key);
    if (entry.shard() < 0 || entry.shard() >= part.shards()) {
      fail(Code::data_loss, "it is damaged: {:?} lies in shard {}", key, entry.shard());
    }
    if (entry.slices().empty()) entry.set_shard(first_shard + entry.shard());
    add_index_entry(index, key, entry);
  }
}

}  // namespace

void save_checkpoint(const CheckpointWriter& writer, const fs::path& prefix) {
  ensure_folder(prefix.parent_path(), false);
  const fs::path old_shard = shard_path_of(prefix, 0, 1);
  const TemporaryFile shard(has_regular_file(old_shard) ? old_shard
                                                        : fs::path(index_path_of(prefix)));
  commit_checkpoint(writer.write_shard(shard.path()), {&shard.path(), 1}, prefix);
}

void merge_checkpoints(std::span<const fs::path> parts, const fs::path& prefix) {
  ensure_folder(prefix.parent_path(), false);
  CheckpointIndex index;
  std::vector<fs::path> shards;
  std::vector<fs::path> spent_indexes;
  for (const fs::path& path : parts) {
    check_cancelled();
    const Checkpoint part(path);
    with_context(index_path_of(path),
                 [&] { append_entries(part, static_cast<int>(shards.size()), index); });
    for (int i = 0; i < part.shards(); ++i) {
      if (!has_regular_file(shards.emplace_back(shard_path_of(path, i, part.shards())))) {
        fail(Code::not_found, "{} does not exist", shards.back().native());
      }
    }
    std::error_code is_new;
    if (!fs::equivalent(index_path_of(path), index_path_of(prefix), is_new)) {
      spent_indexes.emplace_back(index_path_of(path));
    }
  }
  commit_checkpoint(std::move(index), shards, prefix);
  for (const fs::path& spent : spent_indexes) unlink(spent.c_str());
}

}  // namespace troupe::c_api
