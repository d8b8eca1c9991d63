#pragma once

#include "devices/core/device.hpp"
#include "devices/shapes/context.hpp"
#include "runtime/c_api/graph/graph.hpp"

namespace troupe::c_api {

/// Infers the static shapes of a locked graph's tensors, and evaluates its constants. An imported
/// operation is inferred once, when a question first depends on it, so a program that asks none
/// pays nothing.
class ShapeRefiner {
 public:
  static ShapeRefiner& of(TF_Graph& graph);

  /// `library` is the graph that has the functions.
  explicit ShapeRefiner(const TF_Graph& library) : library_(&library) {}

  /// Infers an operation that is being built. If its inputs' shapes cannot fit, it throws
  /// InvalidArgument and keeps nothing of it.
  void add(const TF_Operation& operation);
  const PartialShape& shape(TF_Output output);
  /// Throws InvalidArgument if `stated` contradicts what is known.
  void refine(TF_Output output, const PartialShape& stated);
  /// Absent unless the tensor is constant, and computing it succeeds.
  std::optional<Tensor> value(TF_Output output);

 private:
  /// What it takes to compute a tensor. Only small constants are kept, or evaluated for a shape.
  enum class Cost : std::uint8_t { small, large, not_constant };

  struct Inferred {
    std::vector<inference::StaticTensor> outputs;
    Cost cost = Cost::not_constant;
  };

  bool is_inferred(const TF_Operation& operation) const;
  inference::StaticTensor& known(TF_Output output);
  Cost cost_of(TF_Output output);

  void infer_with_ancestors(const TF_Operation& operation);
  std::vector<inference::StaticTensor> apply_rule(const TF_Operation& operation);
  std::vector<inference::StaticTensor> infer_call(const TF_Operation& call,
                                                  const schema::Function& function);
  void keep(const TF_Operation& operation, std::vector<inference::StaticTensor> outputs);

  const Tensor* small_value(TF_Output output);
  std::optional<Tensor> compute(TF_Output output);
  std::vector<Tensor> run(const TF_Operation& operation, std::span<const Tensor> inputs);

  const TF_Graph* library_;
  /// How many calls lead to this refiner's graph, and how many bytes of functions the outermost one
  /// may still read. Calls can recurse, or multiply at each level.
  int depth_ = 0;
  std::size_t function_bytes_left_ = 0;
  /// By the operations' ids. Null for those that are yet to be inferred.
  std::vector<std::unique_ptr<Inferred>> inferred_;
  /// Made when a kernel is first needed.
  DevicePtr host_;
};

}  // namespace troupe::c_api
