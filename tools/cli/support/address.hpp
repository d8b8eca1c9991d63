#pragma once

#include <string>

namespace troupe::cli {

/// The host part of "HOST:PORT".
inline std::string host_of(const std::string& address) {
  return address.substr(0, address.rfind(':'));
}

/// Whether "HOST:PORT" stands for all of a machine's addresses, so that others cannot connect to
/// it.
inline bool is_wildcard(const std::string& address) {
  return host_of(address) == "0.0.0.0" || host_of(address) == "[::]";
}

/// Where others reach a process that is `listening`. Port 0 in `advertised` stands for its own.
inline std::string reachable_address(const std::string& advertised, const std::string& listening) {
  if (advertised.empty()) return listening;
  if (!advertised.ends_with(":0")) return advertised;
  return host_of(advertised) + listening.substr(listening.rfind(':'));
}

}  // namespace troupe::cli
