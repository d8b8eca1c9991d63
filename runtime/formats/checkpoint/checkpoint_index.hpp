#pragma once

#include <map>
#include <string>

namespace troupe {

/// The entries of the LevelDB table in `bytes`, with its checksums verified.
std::map<std::string, std::string> parse_checkpoint_index(std::string bytes);

}  // namespace troupe
