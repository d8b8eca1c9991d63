#pragma once

#include <string>
#include <troupe/context.hpp>
#include <vector>

// The subcommands that are clients of any number of nodes.
namespace troupe::cli {

struct ClientFlags {
  std::vector<std::string> connect;
  std::string tls;
  double peer_timeout_s = EnvironmentOptions().peer_timeout.count();
  int threads = 0;
  int cpu_devices = 1;

  Environment environment() const {
    return Environment({.threads = threads,
                        .cpu_devices = cpu_devices,
                        .tls_credentials = tls,
                        .peer_timeout = Timeout(peer_timeout_s)});
  }
};

struct ShellFlags : ClientFlags {
  std::vector<std::string> commands;
  std::string script;
  double timeout_s = default_timeout.count();
};

struct DoctorFlags : ClientFlags {
  double timeout_s = connect_timeout.count();
  bool json = false;
};

/// Returns false after an error that ends it, which it has reported.
bool run_shell(const ShellFlags& flags);
/// Prints its findings, and then throws if any is bad.
void doctor(const DoctorFlags& flags);

}  // namespace troupe::cli
