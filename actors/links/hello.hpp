#pragma once

#include <array>
#include <bit>
#include <chrono>
#include <cstdint>

namespace troupe {

/// Changes with any message or schema that crosses processes.
inline constexpr std::uint32_t protocol_version = 6;

/// The first bytes that each side of a connection sends, the client first. The magic and the
/// version keep their offsets in every version, so that any two versions can recognise each other.
struct Hello {
  static constexpr std::array<char, 8> expected_magic{'T', 'R', 'O', 'U', 'P', 'E', '\r', '\n'};
  /// For the whole handshake: connecting, TLS and both hellos.
  static constexpr std::chrono::seconds time_limit{10};

  enum class Kind : std::uint32_t {
    /// What the client wants the connection for.
    for_actors,
    for_link,
    /// The server's responses.
    accepted,
    needs_tls,
    is_full,
    is_another_user,
    cannot_tell_user,
    lacks_descriptors,
  };

  std::array<char, 8> magic = expected_magic;
  std::uint32_t version = protocol_version;
  Kind kind = Kind::accepted;
  /// A link's token.
  std::uint64_t token = 0;
};

static_assert(sizeof(Hello) == 24 && std::endian::native == std::endian::little);

}  // namespace troupe
