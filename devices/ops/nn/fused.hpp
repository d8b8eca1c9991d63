#pragma once

#include <array>

#include "devices/ops/schema/operation.hpp"

// Ops that the planner writes in the place of the subgraphs that exporters spell them as.
namespace troupe {

/// x Φ(x), where Φ is the normal distribution.
inline constexpr std::string_view gelu_op = "_Gelu";

/// Its approximation, x (1 + tanh(linear × x + cubic × x³)) / 2.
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
  /// Otherwise the mean counts as 0, which makes it RMS norm.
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
  /// Those of the query, the key, the value, the bias and the output.
  using AllAxes = std::array<Axes, 5>;

  static Attention of(const Operation& op);
  static Attributes attributes_for(float scale, const AllAxes& axes);
};

/// A depthwise convolution with the plain one before it, or the one after, or both. The inputs are
/// the images, and the last layer's residual if it has one.
struct Separable {
  static constexpr std::string_view op = "_Separable";

  /// In their order, with their constant weights.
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

  /// Specialised.
  GraphPtr step;
  std::int64_t step_work = 0;
  /// What a further row adds to that, if each row of the results follows from the same row of the
  /// parameters. The scan then takes a batch of any size. Otherwise it is 0.
  std::int64_t row_work = 0;
  /// For each result, the parameter that it becomes in the next step, or else `stacked`: then the
  /// output has that of each step as a row. If it is `overwritten`, its one row is the last step's.
  Ints next;
  /// The parameters that are another row of their input in each step.
  Ints sequences;

  static Scan of(const Operation& op);
  Attributes to_attributes() const;
  /// Whether the results of such a step have the types of the parameters that they become.
  bool can_repeat(const Graph& other) const;
  /// That of the step's first result that could have a batch, or else 0.
  std::int64_t batch_size() const;
  /// The batch size of `op`'s inputs.
  std::int64_t rows_of(const Operation& op) const;
  /// One of the step's types, for a batch of `rows`.
  TensorType with_rows(TensorType type, std::int64_t rows) const;
  double work_per_step(std::int64_t rows) const;
  /// Whether it is better than the While.
  bool pays(std::int64_t steps, std::int64_t rows) const;
};

/// Whether it could be a batch of so many rows.
inline bool has_rows(const TensorType& type, std::int64_t rows) {
  return type.shape.rank() > 1 && type.shape[0] == rows;
}

/// The work of a specialised graph's kernels.
double work_of(const Graph& graph);

/// Nodes that run at once, each on one thread. It has their inputs and their outputs, in order.
struct ParallelOps {
  static constexpr std::string_view op = "_ParallelOps";

  /// They read only its parameters.
  GraphPtr members;

  /// The members, with their shares of `op`'s inputs and outputs.
  static std::vector<Operation> members_of(const Operation& op);
  Attributes to_attributes() const;
};

}  // namespace troupe
