#pragma once

#include "messages/module.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

struct SavedModel::Contents {
  std::vector<Signature> signatures;
  /// A function for each signature that can run. Parameters and results are in its order.
  Module module;
  /// Where it was read, and the checkpoint's key for each of the module's variables.
  std::filesystem::path folder;
  std::map<std::string, std::string> checkpoint_keys;
};

/// Throws InvalidArgument for a name that `variables` lacks, and for another dtype or shape.
NamedTensors with_values(NamedTensors variables, const NamedTensors& values);

}  // namespace troupe
