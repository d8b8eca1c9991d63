#pragma once

#include "actors/collectives/act.hpp"
#include "actors/collectives/roster.hpp"
#include "devices/ops/communication/collective.hpp"

// What members answer in the roll call that begins a collective, unless that is their data.
namespace troupe {

/// An empty array.
Tensor nothing();

inline Act::Array array_of(const Tensor& value, Formula merge = Formula::add) {
  return {value, value.dtype(), value.shape().elements(), merge};
}

/// For a broadcast. The merged claims show the highest and the lowest rank that takes itself for
/// the root.
Act::Array claim_to_root(const Collective& request, const Roster& roster);
/// Throws unless there is exactly one.
int find_root(const Tensor& claims, const Collective& request, const Roster& roster);

}  // namespace troupe
