#pragma once

#include <memory>
#include <string>
#include <troupe/node.hpp>

struct mg_context;

namespace troupe::cli {

/// `node --metrics`: serves /metrics for Prometheus, and /health, over plain HTTP.
class MetricsServer {
 public:
  /// `node` must outlive it. Throws if it cannot listen at "HOST:PORT".
  MetricsServer(const std::string& address, const Node& node);

  /// With the port that it has picked.
  const std::string& address() const { return address_; }

 private:
  std::unique_ptr<mg_context, void (*)(mg_context*)> server_;
  std::string address_;
};

}  // namespace troupe::cli
