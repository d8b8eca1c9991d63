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
  for (const fs::path& name : names_in(next)) move_path(next / name, folder / name);
  rmdir(next.c_str());
}

VariablesFolder::VariablesFolder(const fs::path& model, fs::path original)
    : path_(model / variables_name), original_(std::move(original)) {
  // A save of format version 1 that was killed between two renames has left the one before here.
  const fs::path moved_aside = model / StagingFolder::name / "replaced";
  if (!path_exists(path_) && path_exists(moved_aside)) move_path(moved_aside, path_);
  std::error_code unreadable;
  require(fs::is_directory(path_, unreadable) || !fs::exists(fs::symlink_status(path_, unreadable)),
          "{} is not a folder", path_.native());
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
  std::optional<StagingFolder> inside;
  if (path_exists(path_)) inside.emplace(path_);
  for (int i = 0; i < saves; ++i) {
    reserve_file((inside ? *inside : staging) / fmt::format("room_{}", i), bytes);
  }
}

void VariablesFolder::stage(const fs::path& staged, const Fill& fill) {
  make_folder(staged);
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
}

void VariablesFolder::replace(const StagingFolder& staging, const Fill& fill) {
  if (!path_exists(path_)) {
    stage(staging / variables_name, fill);
    return move_path(staging / variables_name, path_);
  }
  // Staged inside the folder, because that may be on another file system than the model.
  const StagingFolder inside(path_);
  fs::path staged = inside / variables_name;
  stage(staged, fill);
  if (!exchange(staging, staged)) replace_in_place(staged);
}

bool VariablesFolder::exchange(const StagingFolder& staging, fs::path& staged) const {
  const auto may_be_replaced = [&](const fs::path& name) {
    return name == StagingFolder::name || is_written_by_saves(name);
  };
  if (fs::is_symlink(path_) || !std::ranges::all_of(names_in(path_), may_be_replaced)) return false;
  // This fails if the folder is a mount point.
  if (std::rename(staged.c_str(), (staging / variables_name).c_str()) != 0) return false;
  staged = staging / variables_name;
  return exchange_paths(staged, path_);
}

void VariablesFolder::replace_in_place(const fs::path& staged) const {
  // An old position must never stand beside new values, while an old shard is needed until the
  // commit.
  std::vector<fs::path> old_shards;
  for (const fs::path& name : names_in(path_)) {
    if (!is_written_by_saves(name) || path_exists(staged / name)) continue;
    if (is_shard(name)) {
      old_shards.push_back(name);
    } else {
      unlink((path_ / name).c_str());
    }
  }
  move_path(staged, path_ / next_name);
  finish_committed_save(path_);
  for (const fs::path& name : old_shards) unlink((path_ / name).c_str());
}

}  // namespace troupe
