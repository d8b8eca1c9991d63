#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// A model's embeddings are indexed by these, so each gives exactly TensorFlow's bits.
namespace troupe {

/// MurmurHash64A, with TensorFlow's seed.
std::uint64_t murmur_hash(std::string_view bytes);
/// FarmHash's Fingerprint64.
std::uint64_t farm_hash(std::string_view bytes);
/// SipHash-2-4.
std::uint64_t sip_hash(std::span<const std::int64_t, 2> key, std::string_view bytes);
/// The hash of a pair.
std::uint64_t chain_hashes(std::uint64_t first, std::uint64_t second);

}  // namespace troupe
