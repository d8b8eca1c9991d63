#pragma once

#include <map>
#include <string>

#include "runtime/formats/checkpoint/variables_folder.hpp"
#include "troupe/model_writer.hpp"

namespace troupe {

/// The folder that a SavedModel is saved to, again and again. Only variables/ differs between two
/// saves, so replacing that is the commit. The first save commits by adding saved_model.pb.
class ModelFolder {
 public:
  /// Reads all of the model in `source` but for its variables, which take `variable_bytes`, and
  /// locks `folder`. Throws if a save there would fail, or replace more than it may.
  ModelFolder(const std::filesystem::path& source, const std::filesystem::path& folder,
              std::size_t variable_bytes, Overwrite overwrite, const std::optional<Term>& term);

  /// Whether a second save will fit beside the first.
  bool has_room_to_repeat() const { return has_room_to_repeat_; }
  void save(const VariablesFolder::Fill& fill);

 private:
  /// Makes the folder if it is missing. Without a term, it locks the folder for this writer alone,
  /// and removes it again if it is still empty. Writers with terms share the lock, since a deposed
  /// one may never release it, and exclude each other with fences.
  class Lock {
   public:
    Lock(std::filesystem::path folder, const std::filesystem::path& original,
         const std::optional<Term>& term);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    /// Null without a term.
    Fence* fence() { return fence_ ? &*fence_ : nullptr; }
    /// Whether a writer with a term has begun a save here.
    bool follows_a_term() const { return follows_a_term_; }
    /// Where the staging folder goes.
    const std::filesystem::path& staging_parent() const {
      return fence_ ? fence_->path() : folder_;
    }
    /// Returns what `body` does. Any failure of a deposed writer becomes Aborted.
    template <class Body>
    auto guard(const Body& body) const;

   private:
    std::filesystem::path folder_;
    bool is_new_;
    UniqueFd descriptor_;
    std::optional<Fence> fence_;
    bool follows_a_term_ = false;
  };

  /// The files of another model that a save would replace.
  std::vector<std::filesystem::path> conflicting_files() const;
  void require_nothing_lost(Overwrite overwrite) const;
  void require_room(std::size_t variable_bytes);
  bool has_variables_alone() const;
  void replace_files(const VariablesFolder::Fill& fill);
  void add_if_missing(const StagingFolder& staging, const std::filesystem::path& name) const;

  std::filesystem::path source_;
  std::filesystem::path graph_file_;
  /// The files that no save changes, keyed by their paths within the model.
  std::map<std::filesystem::path, std::string> fixed_files_;
  std::filesystem::path folder_;
  Lock lock_;
  VariablesFolder variables_;
  /// What the first save removes.
  std::vector<std::filesystem::path> conflicting_files_;
  bool has_room_to_repeat_ = true;
};

}  // namespace troupe
