#pragma once

#include <string>
#include <vector>

namespace troupe::cli {

struct TrainFlags;

/// One member of an etcd cluster.
struct EtcdEndpoint {
  /// A name or an IP address, without brackets.
  std::string host;
  std::string port;
  bool uses_tls = false;

  /// HOST:PORT.
  std::string address() const;
};

struct EtcdOptions {
  std::vector<EtcdEndpoint> endpoints;
  /// PEM files. Without a CA file, the system's CAs are trusted.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
};

/// Reads `--etcd` and the flags and variables for its TLS. Throws InvalidArgument for a bad
/// endpoint.
EtcdOptions etcd_options(const TrainFlags& flags);

}  // namespace troupe::cli
