#include "devices/cuda/kernel_table.hpp"

#include <map>

#include "devices/cuda/chain.hpp"
#include "devices/cuda/kernels.hpp"
#include "devices/cuda/own_kernels.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/passes.hpp"

namespace troupe::cuda {
namespace {

using Entry = KernelEntry;

bool is_float_product(const Operation& op) {
  return op.output().dtype == DType::float32 && op.shape(0).elements() > 0;
}

std::optional<Entry> find_entry(std::string_view op) {
  if (const std::optional<Entry> own = find_own_kernel(op)) return own;
  static const std::map<std::string_view, Entry> by_op{
      // From NVIDIA's libraries.
      {"MatMul", {matmul, is_float_product}},
  };
  const auto found = by_op.find(op);
  return found == by_op.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

bool knows_op(std::string_view op) {
  const OpDefinition* definition = find_op(op);
  return definition != nullptr && (definition->family <= Family::view || find_entry(op));
}

bool has_kernel(const Operation& op) {
  const std::optional<Entry> entry = find_entry(op.op());
  return entry && entry->accepts(op);
}

KernelPtr prepare_kernel(const Operation& op, const StreamPtr& stream) {
  return find_entry(op.op()).value().factory(op, stream);
}

Graph fuse(Graph graph) {
  graph = fuse_layer_norms(std::move(graph), &has_kernel);
  return fuse_chains(graph);
}

}  // namespace troupe::cuda
