#pragma once

#include "messages/graph.hpp"

// What can be told of a While's counters before it runs. `graph` holds the loop, and is
// specialised.
namespace troupe {

bool is_loop(const GraphNode& node);

/// Which parameter `value` is, if any.
std::optional<int> parameter_of(const Graph& body, Value value);

/// The value of a constant int32 scalar.
std::optional<std::int64_t> constant_count(const Graph& graph, Value value);

/// Where `value`, of the loop's test or step, is a counter that goes up by 1, its start.
std::optional<std::int64_t> first_count(const Graph& graph, const GraphNode& loop,
                                        const Graph& body, Value value);

/// Known if the test only asks whether counters are below constants.
std::optional<std::int64_t> count_steps(const Graph& graph, const GraphNode& loop);

}  // namespace troupe
