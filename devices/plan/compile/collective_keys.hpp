#pragma once

#include "devices/plan/compile/program.hpp"

// The host reads a collective's keys, and would have to wait for an accelerator that held them.
namespace troupe {

/// The parameters that the size or the key of a collective's group is computed from. They seldom
/// change, so an accelerator's programs fold them, and the instance keys that follow from them.
std::vector<int> find_group_parameters(const Graph& graph);
/// The `constant_id` that stands for the value of such a parameter, or 0 if it is not folded.
std::uint64_t constant_id_of_key(const Tensor& value);

/// Drops the all-reduces of a group of one from a specialised graph.
Graph drop_lone_all_reduces(Graph graph);

/// Marks the storages that only collectives read, as keys.
void keep_keys_on_host(Schedule& schedule);

}  // namespace troupe
