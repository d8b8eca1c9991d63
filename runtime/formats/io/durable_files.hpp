#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "messages/support/unique_fd.hpp"

// Changes to files that are on the disk when the call returns. Errors name the file.
namespace troupe {

/// Opens a file or a folder. `flags` are those of open(2).
UniqueFd open_path(const std::filesystem::path& path, int flags);

/// Throws if existence cannot be determined, because a path that is taken for absent may be
/// replaced.
bool path_exists(const std::filesystem::path& path);
/// The names in a folder. None if it is not there.
std::vector<std::filesystem::path> names_in(const std::filesystem::path& folder);

/// Creates a file, and allocates `bytes` of disk space for it.
void reserve_file(const std::filesystem::path& file, std::size_t bytes);
/// Creates the file with `pieces` as its contents. Its name is durable only after `sync_folder`.
void write_file(const std::filesystem::path& file, const std::vector<std::string_view>& pieces);
void sync_folder(const std::filesystem::path& folder);
/// Creates the folder and its missing parents. False if it existed.
bool make_folder(const std::filesystem::path& folder);

/// Renames atomically.
void move_path(const std::filesystem::path& from, const std::filesystem::path& to);
/// Swaps two paths atomically. Returns false, and changes nothing, where the file system cannot do
/// it: on NFS, or for a folder in a lower layer of overlayfs.
[[nodiscard]] bool exchange_paths(const std::filesystem::path& from,
                                  const std::filesystem::path& to);

/// An empty folder, for its owner alone, that is removed with all that it then holds.
class StagingFolder {
 public:
  /// The staging folder's name within its parent.
  static constexpr const char* name = ".troupe-partial";

  explicit StagingFolder(const std::filesystem::path& parent);
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder();

  std::filesystem::path operator/(const std::filesystem::path& entry) const {
    return path_ / entry;
  }
  /// Creates a folder within it, with its parents. Fails if the staging folder is gone.
  std::filesystem::path make_subfolder(const std::filesystem::path& relative) const;
  /// Removes a file of the same file system, if it can. Does nothing if the staging folder is gone.
  void discard(const std::filesystem::path& file) const;
  /// Whether the folder itself is to stay, emptied.
  void keep(bool stays) { stays_ = stays; }

 private:
  void clear() const;

  std::filesystem::path path_;
  bool stays_ = false;
};

}  // namespace troupe
