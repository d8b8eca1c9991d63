#include "devices/ops/string/string_hashes.hpp"

#include <farmhash.h>
#include <highwayhash/c_bindings.h>

#include <array>
#include <cstring>

namespace troupe {
namespace {

constexpr std::uint64_t murmur_factor = 0xc6a4a7935bd1e995;
constexpr std::uint64_t murmur_seed = 0xdecafcaffe;

std::uint64_t fold(std::uint64_t x) {
  return x ^ (x >> 47U);
}

std::uint64_t absorb(std::uint64_t state, std::uint64_t word) {
  return (state ^ (fold(word * murmur_factor) * murmur_factor)) * murmur_factor;
}

std::uint64_t avalanche(std::uint64_t state) {
  return fold(fold(state) * murmur_factor);
}

std::uint64_t word_of(std::string_view up_to_8_bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, up_to_8_bytes.data(), up_to_8_bytes.size());
  return word;
}

}  // namespace

std::uint64_t murmur_hash(std::string_view bytes) {
  std::uint64_t state = murmur_seed ^ (bytes.size() * murmur_factor);
  for (; bytes.size() >= 8; bytes.remove_prefix(8))
    state = absorb(state, word_of(bytes.substr(0, 8)));
  if (!bytes.empty()) state = (state ^ word_of(bytes)) * murmur_factor;
  return avalanche(state);
}

std::uint64_t farm_hash(std::string_view bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}

std::uint64_t sip_hash(std::span<const std::int64_t, 2> key, std::string_view bytes) {
  const std::array words{static_cast<std::uint64_t>(key[0]), static_cast<std::uint64_t>(key[1])};
  return SipHashC(words.data(), bytes.data(), bytes.size());
}

std::uint64_t chain_hashes(std::uint64_t first, std::uint64_t second) {
  return avalanche(absorb(first ^ murmur_factor, second));
}

}  // namespace troupe
