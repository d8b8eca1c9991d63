#pragma once

#include <map>
#include <string>
#include <vector>

#include "troupe/export.hpp"

namespace troupe {

/// What this build of the library holds.
struct About {
  /// The built-in ops, sorted. Context::signature_of describes each.
  std::vector<std::string> ops;
  /// The versions of the libraries that it uses, and under "protocol" the version that nodes must
  /// share.
  std::map<std::string, std::string> versions;
};

TROUPE_API About about();

}  // namespace troupe
