#pragma once

#include <map>
#include <string>
#include <vector>

#include "troupe/export.hpp"

namespace troupe {

/// What this build of the library holds.
struct About {
  /// Its own ops, sorted. Context::signature_of describes each.
  std::vector<std::string> ops;
  /// Those of the libraries that it computes with, and as "protocol" the one that nodes must share.
  std::map<std::string, std::string> versions;
};

TROUPE_API About about();

}  // namespace troupe
