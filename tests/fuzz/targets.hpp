#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"

// One target for each decoder of untrusted bytes. mutation_test.cpp runs them on seeded mutations,
// and fuzzer.cpp under libFuzzer.
namespace troupe::test {

using Corpus = std::vector<std::string>;

struct FuzzTarget {
  std::string_view name;
  /// Throws if it rejects the input, and throws Internal if the decoder has broken an invariant.
  void (*decode)(std::string_view input);
  /// Valid inputs, from the project's own encoders and fixtures.
  Corpus (*seeds)();
  /// How many mutations the quick test tries.
  unsigned mutations;
  /// How many of those the decoder may reject before the test counts as too shallow.
  unsigned max_rejected_percent = 90;
};

std::vector<FuzzTarget> link_targets();
std::vector<FuzzTarget> codec_targets();
std::vector<FuzzTarget> file_targets();
std::vector<FuzzTarget> image_targets();
std::vector<FuzzTarget> data_targets();
const std::vector<FuzzTarget>& fuzz_targets();

/// Decodes `input` within a memory budget, which must be unused afterwards.
Status run_target(const FuzzTarget& target, std::string_view input);

/// Whether a decoder that ends like this has a bug. Any other error is a proper rejection.
inline bool is_bug(const Status& status) {
  return status.code == Code::internal || status.code == Code::unknown;
}

inline void ensure(bool invariant, std::string_view violation) {
  if (!invariant) fail(Code::internal, "{}", violation);
}

/// Removes the input's first byte, with which a target chooses among its variants.
inline std::size_t take_selector(std::string_view& input) {
  require(!input.empty(), "the input is empty");
  return static_cast<unsigned char>(std::exchange(input, input.substr(1))[0]);
}

/// All that a client sends to open the link `token` over TCP, and one packet with the key 7.
std::string link_session(std::uint64_t token);

/// Connects to a port of this process, sends `bytes` and then shuts down writing.
UniqueFd send_on_loopback(std::uint16_t port, std::string_view bytes);

}  // namespace troupe::test
