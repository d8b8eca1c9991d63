#pragma once

#include "runtime/data/row_source.hpp"

// Saved jobs hold these digests, so they are part of their format. They depend on the rows alone,
// and not on the files that hold them.
namespace troupe {

using Digests = std::map<std::string, std::string>;

Digests digests_of_all_rows(const RowSources& sources);
/// Of all rows if there are about 256 MiB at most, and otherwise of a sample.
Digests quick_digests(const RowSources& sources);

}  // namespace troupe
