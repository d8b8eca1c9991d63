#pragma once

#include "actors/collectives/membership.hpp"
#include "actors/collectives/phase.hpp"
#include "devices/ops/communication/collective.hpp"

// A preflight is the small all-reduce that begins every collective. These functions make a rank's
// contributions to it, for collectives whose data it does not carry.
namespace troupe {

Tensor empty_array();

inline CollectivePhase::Array array_of(const Tensor& value, Formula merge = Formula::add) {
  return {value, value.dtype(), value.shape().elements(), merge};
}

/// For a broadcast. The reduced claims show the highest and the lowest rank that claims to be the
/// root.
CollectivePhase::Array root_claim(const Collective& request, const Membership& membership);
/// Throws unless exactly one rank has claimed to be the root.
int find_root(const Tensor& claims, const Collective& request, const Membership& membership);

}  // namespace troupe
