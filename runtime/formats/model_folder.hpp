#pragma once

#include <functional>
#include <map>
#include <string>

#include "runtime/formats/durable_files.hpp"

namespace troupe {

/// The folder that a SavedModel is saved to, again and again. Only variables/ differs between two
/// saves, so exchanging that one entry is the commit. The first save's is saved_model.pb.
/// Where the file system has no exchange it takes two renames, and whoever opens the folder next
/// undoes a lone first one.
class ModelFolder {
 public:
  /// Reads all of the model in `source` but for its variables, and locks `folder`.
  ModelFolder(const std::filesystem::path& source, const std::filesystem::path& folder);
  ModelFolder(const ModelFolder&) = delete;
  ModelFolder& operator=(const ModelFolder&) = delete;
  /// Removes the folder if this made it, and nothing was saved.
  ~ModelFolder();

  /// `fill` writes the files of variables/ into the empty folder that it is given.
  void save(const std::function<void(const std::filesystem::path&)>& fill);

 private:
  void require_no_other_model() const;
  bool has_variables_alone() const;
  /// Gives `work` an empty staging folder, and clears up after it.
  void with_staging(const std::function<void()>& work) const;
  void replace_variables(const std::filesystem::path& staged) const;
  void undo_half_a_replacement() const;
  void add_if_missing(const std::filesystem::path& name) const;

  std::filesystem::path graph_file_;
  /// By their paths within the model.
  std::map<std::filesystem::path, std::string> fixed_files_;
  std::filesystem::path folder_;
  std::filesystem::path staging_;
  bool is_new_;
  Descriptor lock_;
};

}  // namespace troupe
