#pragma once

#include <vector>

#include "devices/kernel.hpp"
#include "devices/ops/operation.hpp"
#include "devices/ops/strided_view.hpp"

namespace troupe::cpu {

/// The kernel of any of Troupe's own ops that has one.
KernelPtr prepare_kernel(const Operation& op);

/// Builds one op's kernel out of other kernels, which pass arrays of numbers in scratch memory.
class Pipeline {
 public:
  struct Array {
    int place;
    TensorType type;
    std::optional<Tensor> constant;

    Array reshaped(const Shape& shape) const;
  };
  using Arrays = std::vector<Array>;

  /// Borrows `op` until `finish`.
  explicit Pipeline(const Operation& op);

  Array input(int index) const;
  Arrays inputs() const;
  Array output(int index = 0) const;
  Array constant(const Tensor& value);
  Array temporary(const TensorType& type);

  void add(KernelPtr kernel, const Arrays& inputs, const Arrays& outputs);
  void copy(const Array& source, const StridedView& from, const Array& target,
            const StridedView& to);
  /// The output of an op that has one.
  Array apply(std::string op, const Arrays& inputs, Attributes attributes = {});
  /// These two add no step where `array` will do as it is.
  Array cast(const Array& array, DType dtype);
  Array gather(const Array& array, const StridedView& view, const Shape& shape);

  /// `result` becomes the op's first output.
  KernelPtr finish(const Array& result);

 private:
  class Assembled;

  struct Place {
    enum class Kind : std::uint8_t { input, output, constant, scratch };

    Kind kind;
    /// Of the input or output, or else the offset in scratch memory.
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

/// Adapts `kernel`, which has its first `inputs` inputs and its one output in `dtype`, to `op`'s.
KernelPtr computing_in(DType dtype, const Operation& op, KernelPtr kernel, int inputs = 1);

}  // namespace troupe::cpu
