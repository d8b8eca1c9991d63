#include "devices/cuda/kernel_table.hpp"

#include "devices/core/env_flags.hpp"
#include "devices/cuda/codegen/chain.hpp"
#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/kernels/library_kernels.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/fusion/fusion.hpp"
#include "devices/plan/passes/shape_trace.hpp"

namespace troupe::cuda {
namespace {

std::optional<KernelEntry> find_entry(std::string_view op) {
  const std::optional<KernelEntry> own = find_builtin_kernel(op);
  return own ? own : find_library_kernel(op);
}

}  // namespace

bool knows_op(std::string_view op) {
  const OpDefinition* definition = find_op(op);
  return definition != nullptr && (definition->family <= Family::view || find_entry(op));
}

bool has_kernel(const Operation& op) {
  const std::optional<KernelEntry> entry = find_entry(op.op());
  return entry && entry->accepts(op);
}

KernelPtr prepare_kernel(const Operation& op, const StreamPtr& stream) {
  return find_entry(op.op()).value().factory(op, stream);
}

Graph fuse(Graph graph, int gpu, ShapeTrace* trace) {
  if (!wants_fusion()) return graph;
  graph = fuse_attention(std::move(graph), [&](const Operation& op) {
    return ShapeTrace::guard(
        trace, op, fmt::format("engine on {}", gpu),
        [gpu](const Operation& each) { return has_attention_engine(each, gpu); });
  });
  graph = fuse_layer_norms(std::move(graph), [&](const Operation& op) {
    return ShapeTrace::guard(trace, op, "has kernel", has_kernel);
  });
  return fuse_chains(fuse_epilogues(graph, {.with_halves = true, .trace = trace}), trace);
}

}  // namespace troupe::cuda
