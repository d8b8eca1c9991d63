#pragma once

#include "troupe/context.hpp"

namespace troupe {

/// As Context::set_cluster, for jobs whose indices may have gaps.
void set_tasks(Context& context, const std::map<std::string, std::map<int, std::string>>& jobs,
               Timeout timeout);

}  // namespace troupe
