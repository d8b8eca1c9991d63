#include "devices/ops/schema/registry.hpp"
#include "devices/ops/schema/work.hpp"
#include "messages/fail.hpp"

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
  op.require_index_dtype(1);
  require(op.shape(0)[1] > 0, "logits of shape {} have no classes", op.shape(0));
  require(op.shape(1) == Shape{op.shape(0)[0]}, "labels of shape {} do not fit logits of shape {}",
          op.shape(1), op.shape(0));
  return {{op.dtype(0), op.shape(1)}, op.input(0)};
}

}  // namespace

OpDefinitions softmax_ops() {
  constexpr Family family = Family::own_kernel;
  const std::vector<OutputName> outputs{"loss", "backprop"};
  return {
      {"Softmax", {1}, family, softmax, {}, {}, false, exponential_work},
      {"LogSoftmax", {1}, family, softmax, {}, {}, false, exponential_work},
      {"SoftmaxCrossEntropyWithLogits", {2, 2}, family, cross_entropy, {}, outputs},
      {"SparseSoftmaxCrossEntropyWithLogits", {2, 2}, family, sparse_cross_entropy, {}, outputs},
  };
}

}  // namespace troupe
