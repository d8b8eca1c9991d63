#include "devices/ops/schema/custom.hpp"

#include "devices/core/step_state.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

/// The parts of a KernelContext that are the same in every call.
struct Prepared {
  Types inputs;
  Types outputs;
  Attributes attributes;
  std::string device;
};

class CustomCall final : public KernelContext {
 public:
  CustomCall(const Prepared& prepared, const KernelCall& call)
      : prepared_(&prepared), call_(&call) {}

  const TensorType& input_type(int index) const override {
    return type_at(prepared_->inputs, "input", index);
  }
  const TensorType& output_type(int index) const override {
    return type_at(prepared_->outputs, "output", index);
  }
  const Attributes& attributes() const override { return prepared_->attributes; }
  const std::string& device() const override { return prepared_->device; }
  StepContainer& step_container() const override { return call_->step->container(); }
  bool is_cancelled() const override { return call_->step->cancelled; }

 private:
  static const TensorType& type_at(const Types& types, std::string_view role, int index) {
    require(index >= 0 && index < std::ssize(types), "there is no {} {}", role, index);
    return types[index];
  }

  const void* input_data(int index, DType dtype) const override {
    const DType actual = input_type(index).dtype;
    require(actual == dtype, "input {} is {}, not {}", index, actual, dtype);
    return call_->inputs[index];
  }

  void* output_data(int index, DType dtype) const override {
    const DType actual = output_type(index).dtype;
    require(actual == dtype, "output {} is {}, not {}", index, actual, dtype);
    return call_->outputs[index];
  }

  const Prepared* prepared_;
  const KernelCall* call_;
};

}  // namespace

KernelPtr custom(const Operation& op, const std::string& device) {
  return make_kernel([&kernel = custom_op_of(op).kernel,
                      prepared = Prepared{op.input_types(), op.outputs(), op.attributes(), device}](
                         const KernelCall& call) { kernel(CustomCall(prepared, call)); });
}

}  // namespace troupe::cpu
