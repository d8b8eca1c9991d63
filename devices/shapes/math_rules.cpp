// Broadcasting, reductions and products.
#include <cmath>
#include <map>

#include "devices/shapes/rules.hpp"
#include "devices/shapes/signature.hpp"
#include "devices/shapes/stand_ins.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::inference {
namespace {

void broadcast_pair(Context& c) {
  c.set(broadcast_shapes(c.shape(0), c.shape(1)));
}

/// Without the error, operands that do not broadcast give a scalar.
void compare_partly(Context& c) {
  if (c.attribute<bool>("incompatible_shape_error")) return broadcast_pair(c);
  const int shared = std::min(rank_of(c.shape(0)), rank_of(c.shape(1)));
  for (int axis = -shared; axis < 0; ++axis) {
    const std::int64_t x = size_along(c.shape(0), axis);
    const std::int64_t y = size_along(c.shape(1), axis);
    if (x != y && x != 1 && y != 1) return c.set(x < 0 || y < 0 ? PartialShape{} : of_rank(0));
  }
  broadcast_pair(c);
}

void select_partly(Context& c) {
  c.output().contents = common_shape(c.input(1).contents, c.input(2).contents);
  if (c.op() == "SelectV2") return broadcast_inputs(c);
  const PartialShape shape = merge_shapes(c.shape(1), c.shape(2));
  const int rank = rank_of(c.shape(0));
  if (rank == 1) merge_sizes(size_along(c.shape(0), 0), size_along(shape, 0));
  c.set(rank > 1 && shape.dims ? merge_shapes(shape, c.shape(0)) : shape);
}

/// Scalars go with any shape.
void merge_unless_scalars(Context& c) {
  PartialShape shape;
  int scalars = 0;
  for (int i = 0; i < c.input_count(); ++i) {
    if (rank_of(c.shape(i)) == 0) ++scalars;
    if (rank_of(c.shape(i)) > 0) shape = merge_shapes(shape, c.shape(i));
  }
  c.set(scalars == c.input_count() ? of_rank(0) : shape);
}

void arg_extreme_partly(Context& c) {
  const int rank = rank_of(c.shape(0));
  if (rank < 0) return;
  if (rank <= 1) return c.set(of_rank(0));
  const auto axis = c.integer(1);
  c.set(axis ? without_axis(c.shape(0), *axis) : of_rank(rank - 1));
}

/// The last two axes of the product of the first two inputs.
PartialShape matrix_product(const Context& c, std::string_view flips_a, std::string_view flips_b) {
  const int rows = c.attribute<bool>(flips_a) ? -1 : -2;
  const int columns = c.attribute<bool>(flips_b) ? -2 : -1;
  merge_sizes(size_along(c.shape(0), -3 - rows), size_along(c.shape(1), -3 - columns));
  return {Ints{size_along(c.shape(0), rows), size_along(c.shape(1), columns)}};
}

void matmul_partly(Context& c) {
  c.set(matrix_product(c, "transpose_a", "transpose_b"));
}

PartialShape broadcast_batch(const Context& c) {
  return broadcast_shapes(axes_before(c.shape(0), -2), axes_before(c.shape(1), -2));
}

void batch_matmul_partly(Context& c) {
  c.set(join(broadcast_batch(c), matrix_product(c, "adj_x", "adj_y")));
}

void sparse_matmul_partly(Context& c) {
  const std::int64_t rows = size_along(c.shape_value(2), c.attribute<bool>("adjoint_a") ? 1 : 0);
  c.set({Ints{rows, size_along(c.shape(3), c.attribute<bool>("adjoint_b") ? 0 : 1)}});
}

void solve_broadcast(Context& c) {
  c.set(join(broadcast_batch(c), c.output().shape));
}

void einsum_partly(Context& c) {
  const auto text = c.attribute<std::string>("equation");
  std::string_view output = text;
  std::string_view operands = take_until(output, "->");
  std::map<char, std::int64_t> sizes;
  PartialShape batch = of_rank(0);
  for (int i = 0; i < c.input_count(); ++i) {
    std::string_view back = take_until(operands, ",");
    const bool has_ellipsis = back.find("...") != std::string_view::npos;
    const std::string_view front = take_until(back, "...");
    const std::string labels = std::string(front).append(back);
    require_rank_from(c.shape(i), std::ssize(labels));
    if (!has_ellipsis) c.dims(i, std::ssize(labels));
    for (std::int64_t j = 0; j < std::ssize(labels); ++j) {
      const std::int64_t axis = j < std::ssize(front) ? j : j - std::ssize(labels);
      std::int64_t& size = sizes.try_emplace(labels[j], unknown).first->second;
      size = merge_sizes(size, size_along(c.shape(i), axis));
    }
    if (!has_ellipsis) continue;
    const PartialShape rest = axes_from(c.shape(i), std::ssize(front));
    batch = broadcast_shapes(batch, axes_before(rest, rank_of(rest) - std::ssize(back)));
  }
  const auto shape_of = [&](std::string_view labels) {
    Ints dims;
    for (const char label : labels) {
      require(sizes.contains(label), "no input of '{}' has the label '{}'", text, label);
      dims.push_back(sizes[label]);
    }
    return PartialShape{dims};
  };
  const bool has_ellipsis = output.find("...") != std::string_view::npos;
  require(has_ellipsis || rank_of(batch) <= 0, "the output of '{}' needs an ellipsis", text);
  const PartialShape front = shape_of(take_until(output, "..."));
  c.set(has_ellipsis ? join(join(front, batch), shape_of(output)) : front);
}

/// Range has no rule for known shapes, only one for values, which could be many.
void count_range(Context& c) {
  std::vector<double> bounds;
  for (int i = 0; i < 3; ++i) {
    const Tensor* bound = c.constant(i);
    if (bound == nullptr) return;
    const bool is_whole = is_integer(bound->dtype());
    const double value = is_whole ? static_cast<double>(c.integer(i).value())
                                  : bound->converted(DType::float64).values<double>().front();
    // Beyond this, a double would round an integer.
    if (!(std::abs(value) < 0x1p52)) return;
    bounds.push_back(value);
  }
  const double step = bounds[2];
  require(step != 0 && (bounds[1] - bounds[0]) * step >= 0,
          "a range cannot go from {} to {} in steps of {}", bounds[0], bounds[1], step);
  const auto count = [&]<class T>(T) { return std::ceil((T(bounds[1]) - T(bounds[0])) / T(step)); };
  const DType dtype = c.input(0).dtype;
  const double length = dtype == DType::float32 ? count(float{}) : count(double{});
  if (!is_half(dtype) && length < 0x1p62) c.set({Ints{static_cast<std::int64_t>(length)}});
}

void top_k_partly(Context& c) {
  const std::int64_t k = size_along(c.output().shape, -1);
  subtract_sizes(size_along(c.shape(0), -1), k);
}

PartialShape reduced_shape(const Context& c, const PartialShape& shape, int axes_input) {
  const int rank = rank_of(shape);
  const bool keeps_dims = c.attribute<bool>("keep_dims");
  auto axes = rank < 0 ? std::nullopt : c.ints(axes_input);
  if (!axes) return keeps_dims ? of_rank(rank) : PartialShape{};
  for (std::int64_t& axis : *axes) axis = resolve_axis(axis, rank);
  Ints dims;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_reduced = std::ranges::count(*axes, axis) > 0;
    if (!is_reduced || keeps_dims) dims.push_back(is_reduced ? 1 : size_along(shape, axis));
  }
  return {dims};
}

void reduce_sparse_partly(Context& c) {
  if (c.constant(3) != nullptr) c.set(reduced_shape(c, {c.ints(2)}, 3));
}

/// A matrix has bins for each row.
void count_bins_partly(Context& c) {
  const bool is_dense = c.op() == "DenseBincount";
  const PartialShape values = is_dense ? c.shape(0) : PartialShape{c.ints(2)};
  const auto bins = c.integer(is_dense ? 1 : 3);
  if (rank_of(values) == 0) return c.set({Ints{bins.value_or(unknown)}});
  c.set(bins ? with_size(values, -1, *bins) : of_rank(rank_of(values)));
}

}  // namespace

void broadcast_inputs(Context& c) {
  c.set(c.shape(0));
  for (int i = 1; i < c.input_count(); ++i) c.set(broadcast_shapes(c.output().shape, c.shape(i)));
}

void merge_inputs(Context& c) {
  for (int i = 0; i < c.input_count(); ++i) c.set(merge_shapes(c.output().shape, c.shape(i)));
}

void reduce_axes(Context& c) {
  require(rank_of(c.shape(1)) <= 1, "the axes must be a scalar or a vector, got shape {}",
          c.shape(1));
  c.set(reduced_shape(c, c.shape(0), 1));
}

RuleRegistrations math_rules() {
  return {
      {"Complex Igamma Igammac IgammaGradA Polygamma Zeta RandomGammaGrad", "", broadcast_inputs},
      {"Substr UniformQuantizedAdd", "", broadcast_pair},
      {"Cross", "[* 3], [* 3]", merge_inputs},
      {"QuantizedAdd QuantizedMul", "-> [*], []", broadcast_pair},
      {"Equal NotEqual", "", compare_partly},
      {"Select SelectV2", "", select_partly},
      {"AddN", "&E& -> &E&", merge_inputs},
      {"ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad", "",
       merge_inputs},
      {"AccumulateNV2", "-> [@shape]"},
      {"Betainc StringJoin", "", merge_unless_scalars},
      {"EuclideanNorm ReduceJoin", "", reduce_axes},
      {"ArgMax ArgMin", "[*], [] -> [*]", arg_extreme_partly},
      {"MatMul SparseMatMul", "[? ?], [? ?] -> [*]", matmul_partly},
      {"QuantizedMatMul", "[? ?], [? ?] -> [*], []", matmul_partly},
      {"BatchMatMul", "[B ? ?], [B ? ?] -> [*]", batch_matmul_partly},
      {"BatchMatMulV2 BatchMatMulV3", "", batch_matmul_partly},
      {"SparseTensorDenseMatMul", "[? ?], [?], [2], [? ?] -> [*]", sparse_matmul_partly},
      {"MatrixTriangularSolve", "[* n n], [* n k] -> [n k]", solve_broadcast},
      {"BandedTriangularSolve", "[* ? n], [* n k] -> [n k]", solve_broadcast},
      {"Einsum XlaEinsum", "", einsum_partly},
      {"Range", "[], [], [] -> [?]", count_range},
      {"LinSpace", "[], [], []<n> -> [n]"},
      {"TopKV2", "[B ?], []<k> -> [B k]", top_k_partly},
      {"TopK", "[B ?] -> [B @k]", top_k_partly},
      {"SparseReduceSum SparseReduceMax", "", reduce_sparse_partly},
      {"DenseBincount SparseBincount", "", count_bins_partly},
  };
}

}  // namespace troupe::inference
