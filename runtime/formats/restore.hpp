#pragma once

#include <map>
#include <set>
#include <string>

#include "messages/graph.hpp"

// A model says which checkpoint entry belongs to which variable only through the graph that would
// restore it. Troupe reads that graph instead of running it, so that no op can open a file.
namespace troupe {

/// The checkpoint key of each variable that an inlined restore graph assigns whole.
std::map<std::string, std::string> find_checkpoint_keys(const Graph& restore);

/// The variables that an inlined graph assigns in any way.
std::set<std::string> find_assigned_variables(const Graph& graph);

}  // namespace troupe
