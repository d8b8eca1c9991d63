#include "runtime/formats/saved_model/model_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "messages/support/fail.hpp"
#include "runtime/formats/io/input_file.hpp"
#include "runtime/formats/io/permissions.hpp"
#include "runtime/formats/saved_model/assets.hpp"
#include "runtime/formats/saved_model/meta_graph.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr const char* keras_file = "keras_metadata.pb";

std::string read_named(const fs::path& file) {
  return with_context(file.native(), [&] { return read_whole(file); });
}

/// Where a file of another model waits in the staging folder until the save is over.
fs::path replaced_name(const fs::path& name) {
  return "foreign" / name;
}

// fingerprint.pb is left out, because it holds a hash of the old checkpoint.
std::map<fs::path, std::string> read_fixed_files(const fs::path& source) {
  const fs::path graph_file = graph_file_in(source);
  std::map<fs::path, std::string> files{{graph_file.filename(), read_named(graph_file)}};
  if (path_exists(source / keras_file)) files[keras_file] = read_model_part(source, keras_file);
  for (const char* part : {"assets", "assets.extra", "debug"}) {
    if (!path_exists(source / part)) continue;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
             source / part, fs::directory_options::follow_directory_symlink)) {
      if (entry.is_directory()) continue;
      const fs::path name = entry.path().lexically_relative(source);
      files[name] = read_model_part(source, name);
    }
  }
  return files;
}

}  // namespace

ModelFolder::Lock::Lock(fs::path folder, const fs::path& original, const std::optional<Term>& term)
    : folder_(std::move(folder)),
      is_new_(make_folder(folder_)),
      descriptor_(open_path(folder_, O_RDONLY | O_DIRECTORY)) {
  if (flock(descriptor_.get(), (term ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    with_context(folder_.native(), [] {
      if (errno != EWOULDBLOCK) fail_with_errno("lock it");
      fail(Code::failed_precondition, "another job is saving to it");
    });
  }
  if (is_new_) restrict_permissions_like(original, folder_);
  if (term) fence_.emplace(folder_, *term);
  follows_a_term_ = term ? fence_->has_predecessor() : remove_fences(folder_);
  if (term && follows_a_term_) fence_->keep();
}

ModelFolder::Lock::~Lock() {
  // A successor may be about to make its fence in the folder.
  if (is_new_ && !fence_) rmdir(folder_.c_str());
}

template <class Body>
auto ModelFolder::Lock::guard(const Body& body) const {
  try {
    return body();
  } catch (...) {
    if (fence_) fence_->require_held();
    throw;
  }
}

ModelFolder::ModelFolder(const fs::path& source, const fs::path& folder, std::size_t variable_bytes,
                         Overwrite overwrite, const std::optional<Term>& term)
    : source_(source),
      graph_file_(graph_file_in(source).filename()),
      fixed_files_(with_context(source.native(), [&] { return read_fixed_files(source); })),
      folder_(fs::absolute(folder)),
      lock_(folder_, source, term),
      variables_(lock_.guard(
          [&] { return VariablesFolder(folder_, source / "variables", lock_.fence()); })) {
  lock_.guard([&] {
    conflicting_files_ = conflicting_files();
    require_nothing_lost(overwrite);
    if (term && path_exists(folder_ / StagingFolder::name)) {
      // A writer without a term was killed. The fence now shows that variables/ is ours.
      lock_.fence()->keep();
      const StagingFolder removed(folder_);
    }
    with_context(folder_.native(), [&] { require_room(variable_bytes); });
  });
}

std::vector<fs::path> ModelFolder::conflicting_files() const {
  std::vector<fs::path> names;
  // The graph is first, so that a folder that has lost any of them is no model any more.
  if (const fs::path loaded = graph_file_in(folder_).filename();
      loaded != graph_file_ && path_exists(folder_ / loaded)) {
    names.push_back(loaded);
  }
  for (const auto& [name, bytes] : fixed_files_) {
    if (!path_exists(folder_ / name) || read_named(folder_ / name) == bytes) continue;
    names.insert(name == graph_file_ ? names.begin() : names.end(), name);
  }
  // TensorFlow would take it for a description of our graph.
  if (!names.empty() && !fixed_files_.contains(keras_file) && path_exists(folder_ / keras_file)) {
    names.emplace_back(keras_file);
  }
  return names;
}

void ModelFolder::require_nothing_lost(Overwrite overwrite) const {
  if (overwrite == Overwrite::anything) return;
  const auto refuse = [&](const fs::path& entry) {
    fail(Code::already_exists, "{} belongs to another model", entry.native());
  };
  if (!conflicting_files_.empty()) refuse(folder_ / conflicting_files_.front());
  if (has_variables_alone()) {
    if (!path_exists(folder_ / StagingFolder::name) && !lock_.follows_a_term())
      refuse(variables_.path());
    return;
  }
  if (overwrite == Overwrite::weights || !variables_.has_checkpoint()) return;
  if (fs::equivalent(source_, folder_)) return;
  // An index has a checksum of each variable, so this is a copy of the source.
  const fs::path index = "variables/variables.index";
  const bool is_copy = path_exists(folder_ / index) &&
                       !fs::equivalent(source_ / "variables", variables_.path()) &&
                       read_named(source_ / index) == read_named(folder_ / index);
  if (!is_copy) fail(Code::already_exists, "{} holds other weights", folder_.native());
}

// A folder that cannot take a save should say so now, and not after hours of training.
void ModelFolder::require_room(std::size_t variable_bytes) {
  StagingFolder staging(lock_.staging_parent());
  staging.keep(has_variables_alone());
  std::size_t fixed_bytes = 1;
  for (const auto& [name, bytes] : fixed_files_) {
    if (!conflicting_files_.empty() || !path_exists(folder_ / name)) fixed_bytes += bytes.size();
  }
  reserve_file(staging / "room", fixed_bytes);
  variables_.require_room(staging, variable_bytes, 1);
  // What the first save replaces makes room for the second.
  has_room_to_repeat_ =
      (conflicting_files_.empty() && variables_.frees_room_when_replaced()) ||
      catch_status([&] { variables_.require_room(staging, variable_bytes, 2); }).ok();
}

bool ModelFolder::has_variables_alone() const {
  return variables_.has_checkpoint() && !path_exists(folder_ / graph_file_);
}

void ModelFolder::add_if_missing(const StagingFolder& staging, const fs::path& name) const {
  const fs::path file = folder_ / name;
  if (path_exists(file)) return;
  write_file(staging / "file", {fixed_files_.at(name)});
  for (const fs::path& original : {source_, source_ / name, staging / replaced_name(name)}) {
    restrict_permissions_like(original, staging / "file");
  }
  if (make_folder(file.parent_path())) {
    restrict_permissions_like((source_ / name).parent_path(), file.parent_path());
  }
  move_path(staging / "file", file);
}

void ModelFolder::save(const VariablesFolder::Fill& fill) {
  if (Fence* fence = lock_.fence()) fence->keep();
  lock_.guard([&] { replace_files(fill); });
}

void ModelFolder::replace_files(const VariablesFolder::Fill& fill) {
  StagingFolder staging(lock_.staging_parent());
  const Status status = catch_status([&] {
    variables_.replace(staging, [&](const fs::path& staged) {
      fill(staged);
      // Another model stays whole until the new values are on the disk.
      for (const fs::path& name : std::exchange(conflicting_files_, {})) {
        staging.make_subfolder(replaced_name(name).parent_path());
        move_path(folder_ / name, staging / replaced_name(name));
      }
      for (const auto& [name, bytes] : fixed_files_) {
        if (name != graph_file_) add_if_missing(staging, name);
      }
    });
    add_if_missing(staging, graph_file_);
    staging.discard(folder_ / "fingerprint.pb");
  });
  // After half of a first save, the staging folder stays as the sign that variables/ is ours.
  staging.keep(has_variables_alone());
  if (!status.ok()) throw Error(status);
}

}  // namespace troupe
