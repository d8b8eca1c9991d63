#pragma once

#include <set>

#include "messages/graph/module.hpp"
#include "runtime/formats/saved_model/init_errors.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

/// All that is kept of a model's files.
struct LoadedModel {
  std::vector<Signature> signatures;
  /// A function for each signature that can run. Parameters and results are in its order.
  Module module;
  /// Where the model was read from, and the checkpoint's key for each variable that a save can
  /// replace.
  std::filesystem::path folder;
  std::map<std::string, std::string> checkpoint_keys;
  /// The variables that come from the checkpoint in some other way, as tables and strings do.
  std::set<std::string> unsavable;
};

/// Restores and initialises the model, and imports its own signatures if `endpoints` is null.
LoadedModel load_model(const std::filesystem::path& path, const std::vector<std::string>& tags,
                       const Endpoints* endpoints);

struct ModelFile;

/// A SavedModel's variables and tables, as its checkpoint and its init op leave them.
struct InitialState {
  VariableValues values;
  InitErrors errors;
};

InitialState load_initial_state(const std::filesystem::path& folder, const ModelFile& file);

}  // namespace troupe
