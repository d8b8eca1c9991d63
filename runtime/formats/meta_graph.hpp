#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "troupe_saved_model.pb.h"

namespace troupe {

/// Reads the meta graph with exactly these tags from a SavedModel folder. If `folder` is some other
/// kind of model, the error says how to export it.
schema::MetaGraph read_meta_graph(const std::filesystem::path& folder,
                                  const std::vector<std::string>& tags);

}  // namespace troupe
