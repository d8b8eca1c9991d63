#pragma once

#include "devices/cuda/runtime/stream.hpp"
#include "messages/graph/graph.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"
#include "runtime/core/local_devices.hpp"
#include "tests/support/check.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {

inline cuda::Stream& stream_of(Device& gpu) {
  return dynamic_cast<cuda::Stream&>(*gpu.stream());
}

inline cuda::Stream& stream_of(const Context& context) {
  return stream_of(*Access::node(context.environment()).env()->devices.at(1));
}

/// Multiplies `x` by `w` so many times that the kernels are worth a CUDA graph, however they are
/// fused.
inline Value add_products(Graph& graph, Value x, Value w) {
  for (int i = 0; i < 8; ++i) x = graph.add({"product", "MatMul", {x, w}});
  return x;
}

inline Graph products() {
  Graph graph;
  const Value x = graph.add_parameter("x");
  graph.results = {add_products(graph, x, graph.add_parameter("w"))};
  return graph;
}

}  // namespace troupe::test
