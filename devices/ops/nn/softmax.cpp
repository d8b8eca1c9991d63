#include "devices/ops/schema/registry.hpp"
#include "devices/ops/schema/work.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Types softmax(const Operation& op) {
  require(op.shape(0).rank() >= 1, "the logits must have at least one dimension");
  return {op.input(0)};
}

Types cross_entropy(const Operation& op) {
  const DType dtype = op.common_dtype(0, 2);
  const Shape shape = broadcast_shape(op.shape(0), op.shape(1));
  require(shape.rank() == 2, "logits of shape {} and labels of shape {} must make a matrix",
          op.shape(0), op.shape(1));
  return {{dtype, {shape[0]}}, {dtype, shape}};
}

Types sparse_cross_entropy(const Operation& op) {
  op.require_rank(0, 2);
  require(op.shape(0)[1] > 0, "logits of shape {} have no classes", op.shape(0));
  require(op.shape(1) == Shape{op.shape(0)[0]}, "labels of shape {} do not fit logits of shape {}",
          op.shape(1), op.shape(0));
  return {{op.dtype(0), op.shape(1)}, op.input(0)};
}

}  // namespace

OpRegistrations softmax_ops() {
  return {
      {"Softmax(logits: T) -> softmax: T; T in floats", softmax, Trait::row_wise, exponential_work},
      {"LogSoftmax(logits: T) -> logsoftmax: T; T in floats", softmax, Trait::none,
       exponential_work},
      {"SoftmaxCrossEntropyWithLogits(features, labels: T) -> loss, backprop: T; T in floats",
       cross_entropy},
      {"SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> loss, backprop: T; "
       "T in floats, Tlabels in index = int64",
       sparse_cross_entropy},
  };
}

}  // namespace troupe
