#pragma once

#include <string>
#include <string_view>

#include "devices/ops/collective.hpp"

// Every parcel of a collective carries what its members must agree on. In words, that would cost a
// small all-reduce a sixth of its time, so it is a few bytes, which most strings hold in place.
namespace troupe {

std::string terms_of(const Collective& request);
/// In the words of `describe`. The bytes may come from a peer.
std::string describe_terms(std::string_view terms);

}  // namespace troupe
