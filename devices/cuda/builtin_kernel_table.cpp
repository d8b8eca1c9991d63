#include "devices/cuda/kernels/builtin_kernels.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "devices/cuda/codegen/chain.hpp"
#include "devices/ops/nn/fused.hpp"
#include "devices/ops/random/random.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cuda {
namespace {

bool is_gpu_float(DType dtype) {
  return dtype == DType::float32 || is_half(dtype);
}

bool has_floats(const Operation& op) {
  return is_gpu_float(op.dtype(0));
}

/// Whether every value of `dtype` fits a float or an int64.
bool is_number(DType dtype) {
  return is_gpu_float(dtype) || (is_integer(dtype) && dtype != DType::uint64);
}

bool has_numbers(const Operation& op) {
  return is_number(op.dtype(0));
}

bool has_numbers_or_bools(const Operation& op) {
  return has_numbers(op) || op.dtype(0) == DType::boolean;
}

/// Whether the first input's values map to 32-bit sort keys.
bool has_sort_keys(const Operation& op) {
  return has_numbers_or_bools(op) && op.dtype(0) != DType::int64 && op.dtype(0) != DType::uint32;
}

bool has_plain_outputs(const Operation& op) {
  return std::ranges::none_of(op.outputs(), holds_objects, &TensorType::dtype);
}

bool has_low_rank_copies(const Operation& op) {
  const auto is_low_rank = [](const Rearrangement::Copy& copy) {
    return std::max(copy.from.rank, copy.to.rank) <= max_copy_rank;
  };
  return has_plain_outputs(op) &&
         std::ranges::all_of(std::get<RearrangeRule>(op.definition().rule)(op).copies, is_low_rank);
}

bool has_all_labels(const Operation& op) {
  return has_floats(op) && op.shape(0) == op.shape(1);
}

bool can_scatter(const Operation& op) {
  const DType dtype = op.output().dtype;
  // A GPU kernel could not report an integer division by zero.
  return is_gpu_float(dtype) ||
         (is_number(dtype) && op.attributes().get<std::string>("combine", "") != "div");
}

/// The resize kernel computes in float32, which holds integers of up to 16 bits exactly.
bool can_resize(const Operation& op) {
  const DType dtype = op.output().dtype;
  const bool has_pixels = op.shape(0).elements() > 0 || op.output().shape.elements() == 0;
  return has_numbers(op) && has_pixels &&
         (is_gpu_float(dtype) || (!op.op().ends_with("Grad") && size_of(dtype) <= 2));
}

bool can_generate(const Operation& op) {
  const auto [origin, first, end] = RandomInputs::of(op.op());
  if (!is_gpu_float(op.output().dtype)) return false;
  if (origin != RandomOrigin::key) return true;
  if (op.constant(first + 2) == nullptr) return false;
  const auto algorithm = static_cast<RandomAlgorithm>(op.integer(first + 2));
  return algorithm == RandomAlgorithm::philox || algorithm == RandomAlgorithm::automatic;
}

template <bool (*accepts)(const Operation&)>
bool if_32_bit(const Operation& op) {
  const auto fits_32_bits = [](const TensorType& type) {
    return type.shape.elements() <= std::numeric_limits<std::int32_t>::max();
  };
  return std::ranges::all_of(op.input_types(), fits_32_bits) &&
         std::ranges::all_of(op.outputs(), fits_32_bits) && accepts(op);
}

using Table = std::map<std::string_view, KernelEntry>;

Table make_table() {
  Table table;
  const auto add = [&](std::initializer_list<std::string_view> ops, KernelEntry entry) {
    for (const std::string_view op : ops) table[op] = entry;
  };
  add({Chain::op, "Cast", "Select", "SelectV2"}, {elementwise, if_32_bit<Chain::can_express>});
  add({"EuclideanNorm", "L2Loss"}, {reduce, if_32_bit<has_floats>});
  add({"ArgMax", "ArgMin"}, {arg_min_max, if_32_bit<has_sort_keys>});
  add({"TopKV2"}, {top_k, if_32_bit<has_sort_keys>});
  add({"Cumsum", "Cumprod"}, {cumulative, if_32_bit<has_numbers>});
  add({"Softmax", "LogSoftmax"}, {softmax, if_32_bit<has_floats>});
  add({LayerNorm::op}, {layer_norm, if_32_bit<has_floats>});
  add({"SoftmaxCrossEntropyWithLogits"}, {cross_entropy, if_32_bit<has_all_labels>});
  add({"SparseSoftmaxCrossEntropyWithLogits"}, {cross_entropy, if_32_bit<has_floats>});
  add({"LRN", "LRNGrad"}, {local_response, if_32_bit<has_floats>});
  add({"Bitcast"}, {bitcast, has_plain_outputs});
  add({"Gather", "GatherV2"}, {gather, if_32_bit<has_plain_outputs>});
  add({"GatherNd"}, {gather_nd, if_32_bit<has_plain_outputs>});
  add({"OneHot"}, {one_hot, if_32_bit<has_plain_outputs>});
  add({"MatrixBandPart"}, {band_part, if_32_bit<has_plain_outputs>});
  add({"ReverseSequence"}, {reverse_sequence, if_32_bit<has_plain_outputs>});
  add({"ScatterNd", "TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub",
       "TensorScatterMin", "TensorScatterMax", "_ScatterRows", "UnsortedSegmentSum",
       "UnsortedSegmentProd", "UnsortedSegmentMin", "UnsortedSegmentMax", "SegmentSumV2",
       "SegmentProdV2", "SegmentMinV2", "SegmentMaxV2"},
      {scatter, if_32_bit<can_scatter>});
  add({"ResizeArea", "ResizeBicubic", "ResizeBicubicGrad", "ResizeBilinear", "ResizeBilinearGrad",
       "ResizeNearestNeighbor", "ResizeNearestNeighborGrad"},
      {resize, if_32_bit<can_resize>});
  add({"RandomUniform", "RandomStandardNormal", "TruncatedNormal", "StatelessRandomUniform",
       "StatelessRandomUniformV2", "StatelessRandomNormal", "StatelessRandomNormalV2",
       "StatelessTruncatedNormal", "StatelessTruncatedNormalV2"},
      {random_reals, if_32_bit<can_generate>});
  return table;
}

}  // namespace

std::optional<KernelEntry> find_builtin_kernel(std::string_view op) {
  switch (definition_of(op).family) {
    case Family::rearrange: return KernelEntry{rearrange, if_32_bit<has_low_rank_copies>};
    case Family::elementwise: return KernelEntry{elementwise, if_32_bit<Chain::can_express>};
    case Family::reduction: return KernelEntry{reduce, if_32_bit<has_numbers_or_bools>};
    default: break;
  }
  static const Table table = make_table();
  const auto found = table.find(op);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace troupe::cuda
