#include "devices/cuda/cudnn/cudnn_graph.hpp"
#include "devices/cuda/kernels/library_kernels.hpp"
#include "devices/ops/nn/fused.hpp"

namespace troupe::cuda {
namespace {

// The head size that cuDNN documents for all GPUs. Its heuristics offer engines for far larger
// ones.
constexpr std::int64_t max_depth = 128;

/// The layouts of the query, the key, the value and the output, as [batch, head, row, column].
std::array<CudnnLayout, 4> layouts_of(const Operation& op) {
  const Attention attention = Attention::of(op);
  const Attention::Sizes& sizes = attention.sizes;
  const auto layout = [&](const Attention::Layout& strides, std::int64_t rows,
                          std::int64_t columns) {
    CudnnLayout result{CudnnLayout::type_of(op.output().dtype),
                       {sizes.batches, sizes.heads, rows, columns},
                       {strides.batch, strides.head, strides.row, strides.column}};
    // cuDNN wants a stride even for an axis that has no second element.
    for (int axis = 2; axis >= 0; --axis) {
      if (result.dims[axis] > 1) continue;
      result.strides[axis] = result.dims[axis + 1] * result.strides[axis + 1];
    }
    return result;
  };
  return {layout(attention.query, sizes.queries, sizes.depth),
          layout(attention.key, sizes.keys, sizes.depth),
          layout(attention.value, sizes.keys, sizes.value_depth),
          layout(attention.out, sizes.queries, sizes.value_depth)};
}

CudnnGraph graph_of(const Operation& op) {
  const auto [query, key, value, output] = layouts_of(op);
  CudnnGraph graph(op.output().dtype);
  graph.add(CudnnDescriptor(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR)
                .link(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, {graph.input(0, query)})
                .link(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, {graph.input(1, key)})
                .link(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, {graph.input(2, value)})
                .link(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, {graph.output(output)})
                .link(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC,
                      {graph.scalar(Attention::of(op).scale, 4)}));
  return graph;
}

KernelPtr attention(const Operation& op, const StreamPtr& stream) {
  KernelPtr kernel = graph_of(op).compile(CudnnGraph::Engines::any, stream);
  if (!kernel) {
    fail(Code::unimplemented,
         "cuDNN could not compile this attention; TROUPE_FUSION=off does without it");
  }
  return kernel;
}

/// cuDNN moves rows in pieces of 16 bytes, and broadcasts nothing.
bool has_whole_rows(const CudnnLayout& layout) {
  const auto is_whole = [](std::int64_t elements) { return elements > 0 && elements % 8 == 0; };
  return layout.strides.back() == 1 && is_whole(layout.dims.back()) &&
         layout.dims.back() <= max_depth &&
         std::all_of(layout.strides.begin(), layout.strides.end() - 1, is_whole);
}

bool accepts_attention(const Operation& op) {
  const Attention attention = Attention::of(op);
  // A scale that is not positive, and a single key, are too rare to trust a fused kernel with.
  return is_half(op.output().dtype) && op.input_count() <= Attention::bias_input &&
         attention.scale > 0 && attention.sizes.keys > 1 &&
         std::max(attention.sizes.batches, attention.sizes.heads) <= max_batch &&
         suits_libraries(op.output()) && std::ranges::all_of(op.input_types(), suits_libraries) &&
         std::ranges::all_of(layouts_of(op), has_whole_rows);
}

}  // namespace

std::optional<KernelEntry> find_attention(std::string_view op) {
  if (op != Attention::op) return {};
  return KernelEntry{attention, accepts_attention};
}

bool has_attention_engine(const Operation& op, int gpu) {
  if (!accepts_attention(op)) return false;
  const DeviceGuard current(gpu);
  return graph_of(op).has_engine(gpu);
}

}  // namespace troupe::cuda
