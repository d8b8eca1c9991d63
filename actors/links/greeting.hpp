#pragma once

#include <array>
#include <bit>
#include <chrono>
#include <cstdint>

namespace troupe {

/// Changes with any message or schema that crosses processes.
inline constexpr std::uint32_t protocol_version = 4;

/// The first bytes that each side of a connection sends, the dialling one first. The magic and the
/// version keep their places in every version, so that any two can tell each other apart.
struct Greeting {
  static constexpr std::array<char, 8> expected_magic{'T', 'R', 'O', 'U', 'P', 'E', '\r', '\n'};
  /// For all of it: connecting, TLS and both greetings.
  static constexpr std::chrono::seconds time_limit{10};

  enum class Word : std::uint32_t {
    /// What the dialling side wants the connection for.
    for_actors,
    for_link,
    /// The answers.
    welcome,
    needs_tls,
    is_full,
    is_another_user,
    cannot_tell_user,
    lacks_descriptors,
  };

  std::array<char, 8> magic = expected_magic;
  std::uint32_t version = protocol_version;
  Word word = Word::welcome;
  /// A link's token.
  std::uint64_t token = 0;
};

static_assert(sizeof(Greeting) == 24 && std::endian::native == std::endian::little);

}  // namespace troupe
