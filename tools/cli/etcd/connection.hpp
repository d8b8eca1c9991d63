#pragma once

#include <chrono>
#include <memory>
#include <stop_token>

#include "etcd/endpoints.hpp"

namespace troupe::cli {

/// An HTTP connection to one member of etcd, which opens when it is needed. It is not thread-safe.
class EtcdConnection {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  struct Response {
    unsigned status = 0;
    std::string body;
  };

  /// Throws if the endpoint uses TLS and the files of `options` are bad.
  EtcdConnection(const EtcdEndpoint& endpoint, const EtcdOptions& options);
  EtcdConnection(EtcdConnection&&) noexcept;
  ~EtcdConnection();

  const EtcdEndpoint& endpoint() const;

  /// The server may get the request twice. Throws FailedPrecondition if only one side uses TLS,
  /// Unauthenticated if either refuses the other's certificate, and Unavailable for the rest.
  Response post(const std::string& path, const std::string& body, Deadline deadline,
                const std::stop_token& stop);

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace troupe::cli
