#pragma once

#include <functional>
#include <set>

#include "runtime/formats/io/durable_files.hpp"
#include "troupe/fence.hpp"

namespace troupe {

/// Opens a file of a model's variables/ as of the last save that was committed. Its errors do not
/// name it.
UniqueFd open_saved_file(const std::filesystem::path& file);

/// Moves up what is left of a save that was committed in `folder`, as `VariablesFolder` describes.
void finish_committed_save(const std::filesystem::path& folder);

/// Removes the subfolders of all fences in `folder`, whose holders must be gone. False if it has
/// none.
bool remove_fences(const std::filesystem::path& folder);

/// A model's variables/, whose checkpoint and extra files are replaced atomically.
///
/// Usually that is an exchange of the whole folder. But the folder stays if it is a link or a mount
/// point, holds files of the user's, or cannot be exchanged. Then the commit is the appearance of
/// the subfolder `.troupe-next`, whose files are moved up one by one. Until they all are,
/// `open_saved_file` prefers them, and whoever saves there next finishes the work.
class VariablesFolder {
 public:
  using Fill = std::function<void(const std::filesystem::path& empty_folder)>;

  /// `model` must be locked. A new variables/ is as private as `original`, the source model's.
  /// `fence` is the model's, or null.
  VariablesFolder(const std::filesystem::path& model, std::filesystem::path original,
                  const Fence* fence);

  const std::filesystem::path& path() const { return path_; }
  bool has_checkpoint() const;
  bool frees_room_when_replaced() const;
  /// Throws unless it can take so many more saves of `bytes` each. `staging` is the model's.
  void require_room(const StagingFolder& staging, std::size_t bytes, int saves) const;
  void replace(const StagingFolder& staging, const Fill& fill);

 private:
  bool is_written_by_saves(const std::filesystem::path& name) const;
  std::filesystem::path stage(const StagingFolder& staging, const Fill& fill);
  /// False if the folder cannot be exchanged. `staged` may have moved, and is then updated.
  bool exchange(const StagingFolder& staging, std::filesystem::path& staged) const;
  void replace_in_place(const StagingFolder& inside, const std::filesystem::path& staged) const;

  std::filesystem::path path_;
  std::filesystem::path original_;
  const Fence* fence_;
  /// What earlier saves have written.
  std::set<std::filesystem::path> written_;
};

}  // namespace troupe
