#pragma once

#include <array>

#include "devices/ops/schema/operation.hpp"

// Fused ops, which the planner substitutes for the subgraphs that exporters write.
namespace troupe {

/// GELU: x Φ(x), where Φ is the normal distribution function.
inline constexpr std::string_view gelu_op = "_Gelu";

/// GELU's approximation: x (1 + tanh(linear × x + cubic × x³)) / 2.
struct TanhGelu {
  static constexpr std::string_view op = "_TanhGelu";

  float linear;
  float cubic;

  static TanhGelu of(const Operation& op);
  Attributes to_attributes() const;
};

/// (x - mean) / sqrt(variance + epsilon) × scale + offset, along the last axis. The inputs are x,
/// and the scale and the offset as vectors of a row's length.
struct LayerNorm {
  static constexpr std::string_view op = "_LayerNorm";

  float epsilon;
  /// Whether the mean is subtracted. If not, this is RMS norm.
  bool centres;
  /// Whether the scale and the offset each repeat one number, and so fit rows of any length.
  bool is_uniform = false;

  static LayerNorm of(const Operation& op);
  Attributes to_attributes() const;
};

/// softmax(scale × query × keyᵀ + bias) × value, for each head of each batch. The inputs are the
/// query, the key, the value and the bias if there is one. Each is read through its layout,
/// whatever its shape.
struct Attention {
  static constexpr std::string_view op = "_Attention";
  static constexpr int bias_input = 3;

  /// Strides in elements. Those of batches and heads may be 0.
  struct Layout {
    std::int64_t batch;
    std::int64_t head;
    std::int64_t row;
    std::int64_t column;

    std::int64_t start(std::int64_t of_batch, std::int64_t of_head) const {
      return (of_batch * batch) + (of_head * head);
    }
  };

  struct Sizes {
    std::int64_t batches;
    std::int64_t heads;
    std::int64_t queries;
    std::int64_t keys;
    std::int64_t depth;
    std::int64_t value_depth;
  };

  Sizes sizes;
  float scale;
  /// [queries, depth]
  Layout query;
  /// [keys, depth]
  Layout key;
  /// [keys, value_depth]
  Layout value;
  /// [queries, keys]. Its columns are adjacent, and its rows may all be one.
  Layout bias;
  /// [queries, value_depth]. Its columns are adjacent.
  Layout out;

  /// Which axes of an array hold the batch, the head, the row and the column, or else -1.
  using Axes = std::array<int, 4>;
  /// The axes of the query, the key, the value, the bias and the output.
  using AllAxes = std::array<Axes, 5>;

  static Attention of(const Operation& op);
  static Attributes attributes_for(float scale, const AllAxes& axes);
};

/// A depthwise convolution with the plain one before it, or the one after, or both. The inputs are
/// the images, and the last layer's residual if it has one.
struct Separable {
  static constexpr std::string_view op = "_Separable";

  /// The convolutions in order, with their constant weights.
  GraphPtr layers;

  /// The layers, with the shapes that follow from `op`'s.
  static std::vector<Operation> layers_of(const Operation& op);
  Attributes to_attributes() const;
};

/// A While whose number of steps and whose shapes are known. Its inputs are the loop's values,
/// which are the step's parameters, and then the number of steps as an int32. Each of the step's
/// results gives one output.
struct Scan {
  static constexpr std::string_view op = "_Scan";
  static constexpr std::int64_t stacked = -1;
  static constexpr std::int64_t overwritten = -2;

  /// The loop's body, specialised for its shapes.
  GraphPtr step;
  std::int64_t step_work = 0;
  /// The work that each further row of the batch adds to a step. It is 0 unless the rows are
  /// independent, in which case the scan takes a batch of any size.
  std::int64_t row_work = 0;
  /// For each result, the parameter that it becomes in the next step. The output of a `stacked`
  /// result has a row for each step, and that of an `overwritten` one has only the last step's row.
  Ints next;
  /// The parameters that take the next row of their input in each step.
  Ints sequences;

  static Scan of(const Operation& op);
  Attributes to_attributes() const;
  /// Whether the results of the step `other` have the types of the parameters that they become.
  bool can_repeat(const Graph& other) const;
  /// The first dimension of the step's first result that has two or more, or else 0.
  std::int64_t batch_size() const;
  /// The batch size of `op`'s inputs.
  std::int64_t rows_of(const Operation& op) const;
  /// One of the step's types, for a batch of `rows`.
  TensorType with_rows(TensorType type, std::int64_t rows) const;
  double work_per_step(std::int64_t rows) const;
  /// Whether the scan is a better choice than the While that it replaces.
  bool is_profitable(std::int64_t steps, std::int64_t rows) const;
};

/// Whether `type` could be a batch of `rows` rows.
inline bool has_rows(const TensorType& type, std::int64_t rows) {
  return type.shape.rank() > 1 && type.shape[0] == rows;
}

/// The work of a specialised graph's kernels.
double work_of(const Graph& graph);

/// Nodes that run at once, each on one thread. It has their inputs and their outputs, in order.
struct ParallelOps {
  static constexpr std::string_view op = "_ParallelOps";

  /// A graph of the nodes, which read only its parameters.
  GraphPtr members;

  /// The members, with their shares of `op`'s inputs and outputs.
  static std::vector<Operation> members_of(const Operation& op);
  Attributes to_attributes() const;
};

}  // namespace troupe
