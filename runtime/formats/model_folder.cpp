#include "runtime/formats/model_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "messages/fail.hpp"
#include "runtime/formats/assets.hpp"
#include "runtime/formats/input_file.hpp"
#include "runtime/formats/meta_graph.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view variables_folder = "variables";
constexpr std::string_view replaced_folder = "replaced";

bool is_there(const fs::path& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  // What is only unreadable for the moment must not be taken for absent, and then replaced.
  if (errno != ENOENT && errno != ENOTDIR) at(path.native(), [] { fail_with_errno("reach it"); });
  return false;
}

std::string read_named(const fs::path& file) {
  return at(file.native(), [&] { return read_whole(file); });
}

// fingerprint.pb is left out, because it holds a hash of the old checkpoint.
std::map<fs::path, std::string> read_fixed_files(const fs::path& source) {
  const fs::path graph_file = graph_file_in(source);
  std::map<fs::path, std::string> files{{graph_file.filename(), read_named(graph_file)}};
  if (const fs::path keras = "keras_metadata.pb"; is_there(source / keras)) {
    files[keras] = read_model_part(source, keras);
  }
  for (const char* part : {"assets", "assets.extra", "debug"}) {
    if (!is_there(source / part)) continue;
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

ModelFolder::ModelFolder(const fs::path& source, const fs::path& folder)
    : graph_file_(graph_file_in(source).filename()),
      fixed_files_(at(source.native(), [&] { return read_fixed_files(source); })),
      folder_(fs::absolute(folder)),
      staging_(folder_ / ".troupe-partial"),
      is_new_(make_folder(folder_)),
      lock_(open_entry(folder_, O_RDONLY | O_DIRECTORY)) {
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    at(folder_.native(), [] {
      if (errno != EWOULDBLOCK) fail_with_errno("lock it");
      fail(Code::failed_precondition, "another job is saving to it");
    });
  }
  require_no_other_model();
  // A folder that cannot take a save should say so now, and not after hours of training.
  with_staging([&] { write_file(staging_ / "file", {"probe"}); });
}

ModelFolder::~ModelFolder() {
  if (is_new_) rmdir(folder_.c_str());
}

void ModelFolder::require_no_other_model() const {
  const auto refuse = [&](const fs::path& name) {
    fail(Code::already_exists, "{} belongs to another model; remove it, or save elsewhere",
         (folder_ / name).native());
  };
  for (const auto& [name, bytes] : fixed_files_) {
    if (is_there(folder_ / name) && read_named(folder_ / name) != bytes) refuse(name);
  }
  if (const fs::path loaded = graph_file_in(folder_).filename();
      loaded != graph_file_ && is_there(folder_ / loaded)) {
    refuse(loaded);
  }
  if (has_variables_alone() && !is_there(staging_)) refuse(variables_folder);
}

bool ModelFolder::has_variables_alone() const {
  return is_there(folder_ / variables_folder) && !is_there(folder_ / graph_file_);
}

void ModelFolder::with_staging(const std::function<void()>& work) const {
  const auto clear = [&] {
    undo_half_a_replacement();
    std::error_code stays;
    for (const fs::path& entry :
         std::vector<fs::path>(fs::directory_iterator(staging_, stays), fs::directory_iterator())) {
      fs::remove_all(entry, stays);
    }
  };
  make_folder(staging_);
  clear();
  const Status status = attempt(work);
  clear();
  // After half of a first save, it stays as the sign that variables/ is ours.
  if (!has_variables_alone()) rmdir(staging_.c_str());
  if (!status.ok()) throw Error(status);
}

void ModelFolder::replace_variables(const fs::path& staged) const {
  const fs::path variables = folder_ / variables_folder;
  if (is_there(variables)) {
    if (exchange_entries(staged, variables)) return;
    move_entry(variables, staging_ / replaced_folder);
  }
  move_entry(staged, variables);
}

void ModelFolder::undo_half_a_replacement() const {
  if (is_there(folder_ / variables_folder) || !is_there(staging_ / replaced_folder)) return;
  move_entry(staging_ / replaced_folder, folder_ / variables_folder);
}

void ModelFolder::add_if_missing(const fs::path& name) const {
  const fs::path file = folder_ / name;
  if (is_there(file)) return;
  write_file(staging_ / "file", {fixed_files_.at(name)});
  make_folder(file.parent_path());
  move_entry(staging_ / "file", file);
}

void ModelFolder::save(const std::function<void(const fs::path&)>& fill) {
  with_staging([&] {
    const fs::path staged = staging_ / variables_folder;
    make_folder(staged);
    fill(staged);
    sync_folder(staged);
    for (const auto& [name, bytes] : fixed_files_) {
      if (name != graph_file_) add_if_missing(name);
    }
    replace_variables(staged);
    add_if_missing(graph_file_);
    unlink((folder_ / "fingerprint.pb").c_str());
  });
}

}  // namespace troupe
