#pragma once

#include <troupe/node.hpp>

#include "commands/http_server.hpp"

namespace troupe::cli {

/// What `node --metrics` serves: /metrics for Prometheus, and /health.
HttpServer::Page page_at(std::string_view path, const Node& node);

}  // namespace troupe::cli
