#include "devices/ops/math/einsum.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/pipeline.hpp"

// An equation becomes sums over the labels that only one operand has, a batched matmul, and a copy
// into the output's order. A step that would change nothing is left out.
namespace troupe::cpu {
namespace {

using Labels = Einsum::Labels;

Labels joined(std::initializer_list<Labels> parts) {
  Labels labels;
  for (const Labels& part : parts) labels.insert(labels.end(), part.begin(), part.end());
  return labels;
}

/// An array whose axes have names. A repeated label is one axis, along the diagonal. Axes of 1 are
/// left out, which is all that broadcasting takes.
struct Term {
  Pipeline::Array array;
  Labels labels;
  Einsum::ByLabel strides;

  static Term of(const Pipeline::Array& array, const Labels& axes,
                 std::span<const std::int64_t> sizes) {
    Term term{array};
    std::int64_t stride = array.type.shape.elements();
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (sizes[i] == 1) continue;
      if (!has(term.labels, axes[i])) term.labels.push_back(axes[i]);
      stride /= sizes[i];
      term.strides[axes[i]] += stride;
    }
    return term;
  }

  static Term of(const Pipeline::Array& array, const Labels& axes) {
    return of(array, axes, array.type.shape);
  }
};

class Contraction {
 public:
  Contraction(const Operation& op, Einsum equation)
      : op_(&op),
        equation_(std::move(equation)),
        pipeline_(op),
        output_(Term::of(pipeline_.output(), equation_.output)) {}

  KernelPtr build() {
    Term a = Term::of(pipeline_.input(0), equation_.inputs[0]);
    if (op_->input_count() == 1) return finish(keeping(a, output_.labels));
    Term b = Term::of(pipeline_.input(1), equation_.inputs[1]);
    a = keeping(a, joined({output_.labels, b.labels}));
    b = keeping(b, joined({output_.labels, a.labels}));
    // The matmul's columns come from the operand that has the output's last axis.
    const bool swaps = !output_.labels.empty() && !has(b.labels, output_.labels.back());
    return finish(swaps ? product(b, a) : product(a, b));
  }

 private:
  struct Matrices {
    Pipeline::Array array;
    bool transposed;
  };

  std::int64_t count(const Labels& labels) const {
    std::int64_t elements = 1;
    for (const int label : labels) elements *= equation_.sizes.at(label);
    return elements;
  }

  StridedView view(const Term& term, const Labels& order) const {
    StridedView result;
    for (const int label : order) result.push_back(count({label}), term.strides.at(label));
    return result;
  }

  Term dense(const Pipeline::Array& array, const Labels& labels) const {
    Ints sizes;
    for (const int label : labels) sizes.push_back(count({label}));
    return Term::of(array, labels, sizes);
  }

  /// Sums over all other labels.
  Term keeping(const Term& term, const Labels& wanted) {
    const Labels kept = among(term.labels, wanted);
    const Labels summed = without(term.labels, wanted);
    if (summed.empty()) return term;
    const Matrices rows = as_matrices(term, {}, kept, summed);
    const Pipeline::Array axis = pipeline_.constant(Tensor::scalar(rows.transposed ? 1 : 2));
    return dense(pipeline_.apply("Sum", {rows.array, axis}), kept);
  }

  /// `term` as a batch of matrices, transposed or not, whichever is cheaper to get.
  Matrices as_matrices(const Term& term, const Labels& batch, Labels rows, Labels columns) {
    const auto cost = [&](const Labels& outer, const Labels& inner) {
      const StridedView order = view(term, joined({batch, outer, inner}));
      return std::pair(order.axes[order.rank - 1].stride, order.rank);
    };
    const bool transposed = cost(columns, rows) < cost(rows, columns);
    if (transposed) std::swap(rows, columns);
    return {pipeline_.gather(term.array, view(term, joined({batch, rows, columns})),
                             {count(batch), count(rows), count(columns)}),
            transposed};
  }

  Term product(const Term& a, const Term& b) {
    const Labels shared = among(a.labels, b.labels);
    const Labels batch = among(output_.labels, shared);
    const Labels depth = without(shared, batch);
    const Labels rows = without(a.labels, shared);
    const Labels columns = without(b.labels, shared);
    const Matrices left = as_matrices(a, batch, rows, depth);
    const Matrices right = as_matrices(b, batch, depth, columns);
    // MatMul's attributes, since adj_x and adj_y would also conjugate.
    const Attributes flags{{"transpose_a", left.transposed}, {"transpose_b", right.transposed}};
    return dense(pipeline_.apply("BatchMatMulV2", {left.array, right.array}, flags),
                 joined({batch, rows, columns}));
  }

  KernelPtr finish(const Term& result) {
    const Shape& shape = op_->output().shape;
    const StridedView from = view(result, output_.labels);
    if (from.elements() == shape.elements()) {
      return pipeline_.finish(pipeline_.gather(result.array, from, shape));
    }
    // A label that the output repeats fills only a diagonal.
    pipeline_.add(zeros(*op_), {}, {output_.array});
    pipeline_.copy(result.array, from, output_.array, view(output_, output_.labels));
    return pipeline_.finish(output_.array);
  }

  const Operation* op_;
  Einsum equation_;
  Pipeline pipeline_;
  Term output_;
};

/// False if `labels` are `outer` and then `inner`, true if they are in the other order, and nothing
/// otherwise.
std::optional<bool> is_transposed(const Labels& labels, const Labels& outer, const Labels& inner) {
  if (labels == joined({outer, inner})) return false;
  return labels == joined({inner, outer}) ? std::optional(true) : std::nullopt;
}

/// A dense layer, or one of its gradients, is one matmul of the operands as they are stored.
/// Returns null for other equations.
KernelPtr as_one_matmul(const Operation& op, const Einsum& equation) {
  if (op.input_count() != 2) return nullptr;
  const Labels& a = equation.inputs[0];
  const Labels& b = equation.inputs[1];
  const Labels depth = among(a, b);
  const Labels rows = without(a, depth);
  const Labels columns = without(b, depth);
  const auto transpose_a = is_transposed(a, rows, depth);
  const auto transpose_b = is_transposed(b, depth, columns);
  // An axis of an ellipsis may be broadcast, and a repeated label is a diagonal.
  if (!transpose_a || !transpose_b || equation.output != joined({rows, columns}) ||
      equation.sizes.size() != rows.size() + depth.size() + columns.size() ||
      std::ranges::any_of(depth, [](int label) { return label < 0; })) {
    return nullptr;
  }
  const auto matrix = [&](const Labels& outer, const Labels& inner, bool swaps) {
    std::array<std::int64_t, 2> sizes{1, 1};
    for (const int label : outer) sizes[swaps ? 1 : 0] *= equation.sizes.at(label);
    for (const int label : inner) sizes[swaps ? 0 : 1] *= equation.sizes.at(label);
    return TensorType{op.output().dtype, Shape(sizes)};
  };
  const GraphNode node{
      .op = "MatMul", .attributes = {{"transpose_a", *transpose_a}, {"transpose_b", *transpose_b}}};
  // Weights are packed by their address, whatever shape their tensor has.
  Operation product(node, {{matrix(rows, depth, *transpose_a)},
                           {matrix(depth, columns, *transpose_b), op.constant(1)}});
  product.set_outputs({matrix(rows, columns, false)});
  return prepare_kernel(product);
}

KernelPtr einsum(const Operation& op) {
  for (int i = 0; i < op.input_count(); ++i) {
    if (op.shape(i).elements() == 0) return zeros(op);
  }
  Einsum equation = Einsum::of(op);
  if (KernelPtr product = as_one_matmul(op, equation)) return product;
  return Contraction(op, std::move(equation)).build();
}

}  // namespace

KernelTable einsum_kernels() {
  return {
      {"Einsum", einsum},
  };
}

}  // namespace troupe::cpu
