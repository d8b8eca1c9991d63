#pragma once

#include <string>
#include <string_view>

#include "devices/ops/communication/collective.hpp"

// A collective's signature is what its members must agree on: kind, reduction, root, dtype and
// shape. Every packet carries it. As text it would cost a small all-reduce a sixth of its time, so
// it is a few varints, which fit a string's inline buffer.
namespace troupe {

/// Where the tensors are, over all members that a packet's sender has heard from.
enum class MemoryKind : std::uint8_t { host, accelerators, mixed };

/// The signature of a member whose tensors are on the host.
std::string encode_signature(const Collective& request);
std::string with_memory_kind(std::string signature, MemoryKind memory);
/// Formats a signature as `describe` does a collective. The bytes may come from a peer.
std::string describe_signature(std::string_view signature);

}  // namespace troupe
