#pragma once

#include "actors/services.hpp"
#include "troupe/node.hpp"

namespace troupe {

/// Gives each of a node's sessions a worker, within the limits of `options`.
Hire hire_workers(const NodeOptions& options);

}  // namespace troupe
