#pragma once

#include <optional>
#include <vector>

#include "devices/core/kernel.hpp"
#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// Builds one op's kernel out of other kernels, which pass arrays to each other in scratch memory.
/// It only assigns addresses and never reads an array, so it serves every device.
class PipelineBase {
 public:
  struct Array {
    int place;
    TensorType type;
    std::optional<Tensor> constant;

    Array reshaped(const Shape& shape) const;
  };
  using Arrays = std::vector<Array>;

  /// Borrows `op` until `assemble`.
  explicit PipelineBase(const Operation& op);

  Array input(int index) const;
  Arrays inputs() const;
  Array output(int index = 0) const;
  Array constant(const Tensor& value);
  Array temporary(const TensorType& type);

  void add(KernelPtr kernel, const Arrays& inputs, const Arrays& outputs);

 protected:
  /// False for the op's inputs and for constants.
  bool is_written_by_step(const Array& array) const;
  /// Returns the combined kernel. If `result` is a temporary, it becomes the op's first output.
  KernelPtr assemble(const Array& result);

 private:
  class PipelineKernel;

  struct Place {
    enum class Kind : std::uint8_t { input, output, constant, scratch };

    Kind kind;
    /// The index of the input or output, or else the offset in scratch memory.
    std::size_t position = 0;
    std::size_t bytes = 0;
    Tensor constant;
    int readers = 0;
  };

  struct Step {
    KernelPtr kernel;
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  const Operation* op_;
  std::vector<Place> places_;
  std::vector<Step> steps_;
};

}  // namespace troupe
