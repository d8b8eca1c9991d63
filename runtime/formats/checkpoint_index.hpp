#pragma once

#include <map>
#include <string>

namespace troupe {

/// The entries of a LevelDB table, with its checksums verified. Its errors do not name it.
std::map<std::string, std::string> read_checkpoint_index(const std::string& path);

}  // namespace troupe
