#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "messages/graph/module.hpp"
#include "runtime/formats/saved_model/load_budget.hpp"
#include "troupe_saved_model.pb.h"

// No op opens a file. The loader reads those that fill tables, and only within the model.
namespace troupe {

/// The contents of the file at `name` within a model's `folder`. Throws PermissionDenied if `name`
/// or a link leads elsewhere than the model's graph does.
std::string read_model_part(const std::filesystem::path& folder, const std::filesystem::path& name);

/// The path that each of a model's asset tensors is fed.
std::map<std::string, std::string> asset_paths(const schema::MetaGraph& model,
                                               const std::filesystem::path& folder);

/// Rewrites each op that would fill a table from a file, so that it takes the file's contents
/// instead. The file's name may be in one of `variables`.
Graph with_asset_contents(Graph graph, const VariableValues& variables,
                          const std::filesystem::path& folder, LoadBudget& budget);

}  // namespace troupe
