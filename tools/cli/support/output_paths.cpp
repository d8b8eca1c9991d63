#include "support/output_paths.hpp"

#include <fmt/core.h>

#include <set>
#include <troupe/dataset.hpp>

#include "support/model_call.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;

/// Whether `path` is `other` or lies within it, by any name. Either may not exist yet.
bool is_within(const fs::path& path, const fs::path& other) {
  std::error_code unreadable;
  if (fs::equivalent(path, other, unreadable)) return true;
  const auto resolved = [&](const fs::path& each) {
    return (fs::weakly_canonical(fs::absolute(each), unreadable) / "").native();
  };
  return resolved(path).starts_with(resolved(other)) && !unreadable;
}

class PathsInUse {
 public:
  explicit PathsInUse(const ModelFlags& flags) {
    add_model(flags.model, "a part of the model");
    add(flags.tls, "the file of --tls");
  }

  void add(const fs::path& path, std::string role) {
    if (!path.empty()) roles_.emplace_back(path, std::move(role));
  }

  void add_model(const fs::path& model, const std::string& role) {
    if (std::error_code unreadable; fs::is_regular_file(model, unreadable)) return add(model, role);
    for (const char* part : {"saved_model.pb", "saved_model.pbtxt", "keras_metadata.pb",
                             "fingerprint.pb", "variables", "assets", "assets.extra"}) {
      add(model / part, role);
      // Its files may be links to elsewhere.
      std::error_code absent;
      for (const fs::path& entry : fs::directory_iterator(model / part, absent)) add(entry, role);
    }
  }

  void add_arrays(const Bindings& bindings) {
    for (const auto& [key, file, is_bytes] : bindings) {
      add(file, fmt::format("the input '{}'", key));
      // As in FILE.npz:NAME.
      if (const std::size_t end = file.rfind(".npz:"); end != std::string::npos) {
        add(file.substr(0, end) + ".npz", fmt::format("the input '{}'", key));
      }
    }
  }

  void add_data(const Bindings& bindings) {
    for (const auto& [key, file, is_bytes] : bindings) {
      const std::string role = key.empty() ? "the data" : fmt::format("the input '{}'", key);
      for (const std::string& path : data_paths(file)) add(path, role);
    }
  }

  void require_free(const std::string& path, std::string_view flag) const {
    // A device or a pipe holds nothing that could be lost.
    if (std::error_code absent; path.empty() || fs::is_other(path, absent)) return;
    for (const auto& [used, role] : roles_) {
      if (!is_within(path, used)) continue;
      throw Error(Code::invalid_argument,
                  fmt::format("{} {} would overwrite {}", flag, path, role));
    }
  }

  void add_output(const std::string& path, std::string_view flag) {
    require_free(path, flag);
    add(path, fmt::format("the file of {}", flag));
  }

 private:
  std::vector<std::pair<fs::path, std::string>> roles_;
};

}  // namespace

void check_output_paths(const RunFlags& flags) {
  PathsInUse paths(flags);
  paths.add_arrays(flags.inputs);
  std::set<std::string> archives;
  for (const auto& [key, file, is_bytes] : flags.outputs) {
    if (file == standard_output || (file.ends_with(".npz") && !archives.insert(file).second)) {
      continue;
    }
    paths.add_output(file, "--output");
  }
  paths.add_output(flags.trace, "--trace");
}

void check_output_paths(const TrainFlags& flags) {
  PathsInUse paths(flags);
  paths.add_data(flags.data);
  paths.add_data(flags.eval);
  paths.require_free(flags.save, "--save");
  if (!flags.save.empty()) paths.add_model(flags.save, "a part of the save");
  if (!flags.save.empty() && !flags.eval.empty()) {
    paths.add_model(flags.best_folder(), "a part of the best save");
  }
  paths.add_output(flags.log, "--log");
  paths.add_output(flags.trace, "--trace");
}

}  // namespace troupe::cli
