#pragma once

#include "runtime/c_api/graph/import.hpp"

namespace troupe::c_api {

/// The names that the nodes of `source` get in `graph`, or nothing if they all keep theirs. Throws
/// InvalidArgument for a name or a prefix that is malformed or taken.
std::vector<std::string> imported_names(const schema::Graph& source,
                                        const TF_ImportGraphDefOptions& options,
                                        const TF_Graph& graph);

}  // namespace troupe::c_api
