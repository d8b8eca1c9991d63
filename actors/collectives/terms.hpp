#pragma once

#include <string>
#include <string_view>

#include "devices/ops/communication/collective.hpp"

// Every parcel of a collective carries what its members must agree on. In words, that would cost a
// small all-reduce a sixth of its time, so it is a few bytes, which most strings hold in place.
namespace troupe {

/// Where the tensors are, of all members that the sender of a parcel has heard from.
enum class Whereabouts : std::uint8_t { host, accelerators, mixed };

/// Of a member on the host.
std::string terms_of(const Collective& request);
std::string with_whereabouts(std::string terms, Whereabouts whereabouts);
/// In the words of `describe`. The bytes may come from a peer.
std::string describe_terms(std::string_view terms);

}  // namespace troupe
