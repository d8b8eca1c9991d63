#pragma once

#include <memory>
#include <string>
#include <vector>

#include "troupe/context.hpp"

namespace troupe {

/// Makes connected nodes the members of a group, for as long as it exists. Collective ops in their
/// models then find each other by `key`, which is the ops' `group_key`.
class TROUPE_API Group {
 public:
  /// `tasks` are names from Context::connect, in the order of their ranks.
  Group(Context& context, int key, const std::vector<std::string>& tasks,
        Timeout timeout = default_timeout);

 private:
  struct Parts;

  std::shared_ptr<Parts> parts_;
};

}  // namespace troupe
