#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe {

/// Where a node, or its links, can be reached.
struct Address {
  std::string host;
  std::uint16_t port = 0;

  /// Reads "HOST:PORT", with an IPv6 host in brackets. Throws InvalidArgument.
  static Address parse(std::string_view text);

  friend bool operator==(const Address&, const Address&) = default;
};

std::string to_string(const Address& address);

}  // namespace troupe
