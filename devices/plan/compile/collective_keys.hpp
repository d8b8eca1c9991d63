#pragma once

#include "devices/plan/compile/program.hpp"

// The host reads a collective's keys, so keys in GPU memory would make it wait for the GPU.
namespace troupe {

/// The parameters that a collective's group size or group key is computed from. They seldom change,
/// so GPU programs constant-fold them, and the instance keys that follow from them.
std::vector<int> find_group_parameters(const Graph& graph);
/// The `constant_id` for the value of such a parameter, or 0 if the value cannot be folded.
std::uint64_t constant_id_of_key(const Tensor& value);

/// Drops the all-reduces of a group of one from a specialised graph.
Graph drop_single_member_all_reduces(Graph graph);

/// Marks the storages that are read only as collectives' keys to stay in host memory.
void keep_keys_on_host(Schedule& schedule);

}  // namespace troupe
