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

}  // namespace troupe::cli
