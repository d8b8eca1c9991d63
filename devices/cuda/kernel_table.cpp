#include "devices/cuda/kernel_table.hpp"

#include <algorithm>
#include <map>

#include "devices/cuda/kernels.hpp"
#include "devices/ops/elementwise.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/passes.hpp"

namespace troupe::cuda {
namespace {

struct Entry {
  KernelPtr (*factory)(const Operation&, const StreamPtr&);
  bool (*accepts)(const Operation&);
};

bool is_float(const Operation& op) {
  return op.output().dtype == DType::float32;
}

bool is_short_float_program(const Operation& op) {
  const auto program = ElementwiseProgram::of(op);
  return is_float(op) && program.within_bounds() &&
         std::ranges::none_of(program.steps, is_special, &ElementwiseProgram::Step::formula);
}

bool has_small_elements(const Operation& op) {
  return !op.outputs().empty() && size_of(op.output().dtype) <= sizeof(std::uint64_t);
}

bool is_float_product(const Operation& op) {
  return is_float(op) && op.shape(0).elements() > 0;
}

bool is_cast_to_float(const Operation& op) {
  constexpr std::array sources{DType::uint8, DType::boolean, DType::int32, DType::int64};
  return is_float(op) && std::ranges::count(sources, op.dtype(0)) > 0;
}

std::optional<Entry> find_entry(std::string_view op) {
  switch (definition_of(op).family) {
    case Family::rearrange: return Entry{rearrange, has_small_elements};
    case Family::elementwise: return Entry{elementwise, is_short_float_program};
    case Family::reduction: return Entry{reduce, is_float};
    default: break;
  }
  static const std::map<std::string_view, Entry> by_op{
      // From NVIDIA's libraries.
      {"MatMul", {matmul, is_float_product}},

      // Troupe's own.
      {"Cast", {cast_to_float, is_cast_to_float}},
      {"Softmax", {softmax, is_float}},
      {"SparseSoftmaxCrossEntropyWithLogits", {sparse_cross_entropy, is_float}},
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
  graph = fuse_elementwise(graph);
  return graph;
}

}  // namespace troupe::cuda
