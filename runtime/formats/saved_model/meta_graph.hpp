#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "troupe_saved_model.pb.h"

namespace troupe {

/// A model's graph, with what its file says about it.
struct ModelFile {
  /// For a GraphDef, only its graph is set.
  schema::MetaGraph meta_graph;
  std::filesystem::path path;
  std::size_t bytes = 0;
  bool is_graph_def = false;
};

/// Reads a GraphDef file, or the meta graph with exactly these tags from a SavedModel folder. If
/// `path` is some other kind of model, the error says how to export it.
ModelFile read_model_file(const std::filesystem::path& path, const std::vector<std::string>& tags);

/// saved_model.pb, unless `folder` has only saved_model.pbtxt.
std::filesystem::path graph_file_in(const std::filesystem::path& folder);

}  // namespace troupe
