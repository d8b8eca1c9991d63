#pragma once

#include <memory>
#include <optional>
#include <string>

#include "actors/links/link.hpp"

namespace troupe {

/// Links over TCP, served by one I/O thread. With a `host`, it listens on a free port of that
/// address; without one, it can only dial. It must outlive its links.
std::shared_ptr<Links> make_tcp_links(const std::optional<std::string>& host);

/// The numeric address that `host` stands for, IPv4 if it has one. Throws InvalidArgument.
std::string resolve_host(const std::string& host);
bool is_loopback(const std::string& numeric_host);

}  // namespace troupe
