#include "runtime/formats/checkpoint/variables_folder.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <optional>

#include "messages/support/fail.hpp"
#include "runtime/formats/io/input_file.hpp"
#include "runtime/formats/io/permissions.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr const char* variables_name = "variables";
constexpr const char* next_name = ".troupe-next";
constexpr const char* index_name = "variables.index";
/// A training job's position. It describes one save, so the next must replace or remove it.
constexpr const char* position_name = "troupe_training.json";

bool is_shard(const fs::path& name) {
  return fnmatch("variables.data-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]",
                 name.c_str(), 0) == 0;
}

/// A staging folder inside variables/, which may be on another file system than the model. There
/// it needs a fence of its own.
class InnerStaging {
 public:
  InnerStaging(const fs::path& variables, const Fence* outer) {
    if (outer != nullptr) {
      fence_.emplace(variables, outer->term());
      // A successor revokes the outer fence first. So if that is held, it will find this one too.
      outer->require_held();
    }
    folder_.emplace(fence_ ? fence_->path() : variables);
  }

  const StagingFolder& folder() const { return *folder_; }

 private:
  std::optional<Fence> fence_;
  std::optional<StagingFolder> folder_;
};

}  // namespace

UniqueFd open_saved_file(const fs::path& file) {
  const fs::path next = file.parent_path() / next_name / file.filename();
  // A save may remove a file between the lookup of its folder and its own.
  constexpr int max_tries = 3;
  for (int tries = 1;; ++tries) {
    try {
      return open_regular_file(path_exists(next) ? next : file);
    } catch (const Error& error) {
      if (error.code() != Code::not_found || tries == max_tries) throw;
    }
  }
}

void finish_committed_save(const fs::path& folder) {
  const fs::path next = folder / next_name;
  if (!path_exists(next)) return;
  for (const fs::path& name : names_in(next)) {
    // This needs no fence. A deposed writer that resumes here only helps with a committed save.
    const Status moved = catch_status([&] { move_path(next / name, folder / name); });
    if (!moved.ok() && moved.code != Code::not_found) throw Error(moved);
  }
  rmdir(next.c_str());
}

bool remove_fences(const fs::path& folder) {
  std::vector<fs::path> names = names_in(folder);
  std::erase_if(names, std::not_fn(Fence::is_subfolder));
  std::error_code stays;
  for (const fs::path& name : names) fs::remove_all(folder / name, stays);
  return !names.empty();
}

VariablesFolder::VariablesFolder(const fs::path& model, fs::path original, const Fence* fence)
    : path_(model / variables_name), original_(std::move(original)), fence_(fence) {
  // A save of format version 1 that was killed between two renames has left the one before here.
  const fs::path moved_aside = model / StagingFolder::name / "replaced";
  if (!path_exists(path_) && path_exists(moved_aside)) move_path(moved_aside, path_);
  std::error_code unreadable;
  require(fs::is_directory(path_, unreadable) || !fs::exists(fs::symlink_status(path_, unreadable)),
          "{} is not a folder", path_.native());
  if (fence_ == nullptr) {
    remove_fences(path_);
  } else if (path_exists(path_)) {
    const InnerStaging revokes_lower_terms(path_, fence_);
    fs::remove_all(path_ / StagingFolder::name, unreadable);
  }
  finish_committed_save(path_);
}

bool VariablesFolder::has_checkpoint() const {
  return std::ranges::any_of(
      names_in(path_), [](const fs::path& name) { return name == index_name || is_shard(name); });
}

bool VariablesFolder::frees_room_when_replaced() const {
  const auto is_shared = [&](const fs::path& name) {
    return is_shard(name) &&
           (fs::is_symlink(path_ / name) || fs::hard_link_count(path_ / name) > 1);
  };
  return has_checkpoint() && std::ranges::none_of(names_in(path_), is_shared);
}

bool VariablesFolder::is_written_by_saves(const fs::path& name) const {
  return name == index_name || is_shard(name) || name == position_name || written_.contains(name);
}

void VariablesFolder::require_room(const StagingFolder& staging, std::size_t bytes,
                                   int saves) const {
  std::optional<InnerStaging> inside;
  if (path_exists(path_)) inside.emplace(path_, fence_);
  for (int i = 0; i < saves; ++i) {
    reserve_file((inside ? inside->folder() : staging) / fmt::format("room_{}", i), bytes);
  }
}

fs::path VariablesFolder::stage(const StagingFolder& staging, const Fill& fill) {
  fs::path staged = staging.make_subfolder(variables_name);
  if (path_exists(path_)) {
    copy_permissions(path_, staged);
  } else {
    restrict_permissions_like(original_, staged);
    restrict_permissions_like(original_.parent_path(), staged);
  }
  fill(staged);
  for (const fs::path& name : names_in(staged)) {
    const fs::path before = path_ / (path_exists(path_ / name) ? name : index_name);
    if (path_exists(before)) {
      copy_permissions(before, staged / name);
    } else {
      restrict_permissions_like(original_ / (path_exists(original_ / name) ? name : index_name),
                                staged / name);
    }
    written_.insert(name);
  }
  sync_folder(staged);
  return staged;
}

void VariablesFolder::replace(const StagingFolder& staging, const Fill& fill) {
  if (!path_exists(path_)) return move_path(stage(staging, fill), path_);
  const InnerStaging inside(path_, fence_);
  fs::path staged = stage(inside.folder(), fill);
  if (!exchange(staging, staged)) replace_in_place(inside.folder(), staged);
}

bool VariablesFolder::exchange(const StagingFolder& staging, fs::path& staged) const {
  const auto may_be_replaced = [&](const fs::path& name) {
    return name == StagingFolder::name || Fence::is_subfolder(name) || is_written_by_saves(name);
  };
  if (fs::is_symlink(path_) || !std::ranges::all_of(names_in(path_), may_be_replaced)) return false;
  // This fails if the folder is a mount point.
  if (std::rename(staged.c_str(), (staging / variables_name).c_str()) != 0) return false;
  staged = staging / variables_name;
  return exchange_paths(staged, path_);
}

void VariablesFolder::replace_in_place(const StagingFolder& inside, const fs::path& staged) const {
  // An old position must never stand beside new values, while an old shard is needed until the
  // commit.
  std::vector<fs::path> old_shards;
  for (const fs::path& name : names_in(path_)) {
    if (!is_written_by_saves(name) || path_exists(staged / name)) continue;
    if (is_shard(name)) {
      old_shards.push_back(name);
    } else {
      inside.discard(path_ / name);
    }
  }
  move_path(staged, path_ / next_name);
  finish_committed_save(path_);
  for (const fs::path& name : old_shards) inside.discard(path_ / name);
}

}  // namespace troupe
