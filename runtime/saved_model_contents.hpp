#pragma once

#include "messages/module.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

struct SavedModel::Contents {
  std::vector<Signature> signatures;
  /// A function for each signature that can run. Parameters and results are in its order.
  Module module;
};

}  // namespace troupe
