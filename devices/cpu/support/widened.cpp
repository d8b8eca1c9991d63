#include <deque>

#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/core/half.hpp"

namespace troupe::cpu {
namespace {

class Widened final : public Kernel {
 public:
  Widened(const Operation& op, Factory factory) {
    GraphNode node{.op = op.op(), .attributes = op.attributes(), .types = op.outputs()};
    std::deque<Tensor> constants;
    std::vector<Operand> operands;
    for (int i = 0; i < op.input_count(); ++i) {
      Operand& operand = operands.emplace_back(op.input(i), op.constant(i));
      if (!stage(i, operand.type, inputs_) || operand.constant == nullptr) continue;
      // Weights are converted as they are packed, once for all shapes.
      if (op.definition().multiply_adds != nullptr && i == 1) continue;
      operand.constant = &constants.emplace_back(operand.constant->converted(DType::float32));
    }
    for (int i = 0; i < std::ssize(*node.types); ++i) stage(i, (*node.types)[i], outputs_);

    inner_ = factory(Operation(node, std::move(operands)));
    needs_.prepacked_input = inner_->needs().prepacked_input;
    std::erase_if(inputs_, [&](const Copy& copy) { return copy.index == needs_.prepacked_input; });
    needs_.scratch_bytes = copies_bytes_ + inner_->needs().scratch_bytes;
  }

  void run(const KernelCall& call) const override {
    std::vector sources(call.inputs.begin(), call.inputs.end());
    std::vector targets(call.outputs.begin(), call.outputs.end());
    for (const Copy& copy : inputs_) {
      sources[copy.index] = copy.in(call);
      parallel_for(call.threads, copy.count, [&](std::int64_t first, std::int64_t last) {
        widen(copy.half, call.input<std::uint16_t>(copy.index) + first, copy.in(call) + first,
              last - first);
      });
    }
    for (const Copy& copy : outputs_) targets[copy.index] = copy.in(call);
    inner_->run({sources, targets, call.scratch + copies_bytes_, call.threads, call.step});
    for (const Copy& copy : outputs_) {
      parallel_for(call.threads, copy.count, [&](std::int64_t first, std::int64_t last) {
        narrow(copy.half, copy.in(call) + first, call.output<std::uint16_t>(copy.index) + first,
               last - first);
      });
    }
  }

 private:
  /// An input or output as float32, in the scratch memory.
  struct Copy {
    int index;
    DType half;
    std::int64_t count;
    std::size_t offset;

    float* in(const KernelCall& call) const {
      return reinterpret_cast<float*>(call.scratch + offset);
    }
  };

  /// Changes a 16-bit `type` to float32, and returns whether it did.
  bool stage(int index, TensorType& type, std::vector<Copy>& copies) {
    if (!is_half(type.dtype)) return false;
    copies.push_back({index, type.dtype, type.shape.elements(), copies_bytes_});
    type.dtype = DType::float32;
    copies_bytes_ += Buffer::aligned_size(type.byte_size());
    return true;
  }

  KernelPtr inner_;
  std::vector<Copy> inputs_;
  std::vector<Copy> outputs_;
  std::size_t copies_bytes_ = 0;
};

}  // namespace

KernelPtr widened(const Operation& op, Factory factory) {
  return std::make_unique<Widened>(op, factory);
}

}  // namespace troupe::cpu
