#include "devices/ops/math/elementwise.hpp"

#include "devices/cpu/math/loops.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/tiled_kernel.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

class TiledProgram final : public TiledKernel {
 public:
  TiledProgram(const Operation& op, const ElementwiseProgram& program)
      : TiledKernel(op, static_cast<int>(program.steps.size())),
        inputs_(program.inputs),
        output_bytes_(size_of(op.output().dtype)) {
    stages_.reserve(program.steps.size());
    for (const auto& step : program.steps) {
      stages_.push_back({step, loop_for(op.dtype(0), step.formula)});
    }
    for (int i = 0; i < std::ssize(program.results); ++i) {
      stages_[program.results[i] - inputs_].output = i;
    }
  }

 private:
  struct Stage {
    ElementwiseProgram::Step step;
    Loop loop;
    /// The output that it writes, or -1.
    int output = -1;
  };

  void run_tile(const KernelCall& call, const Tile& tile) const override {
    int target = inputs_;
    for (const auto& [step, loop, output] : stages_) {
      void* out = output < 0 ? tile.register_memory(target)
                             : call.output<std::byte>(output) + (tile.start * output_bytes_);
      loop(step.formula, step.alpha, tile.registers[step.a], tile.registers[step.b], out,
           tile.count);
      tile.registers[target++] = out;
    }
  }

  int inputs_;
  std::size_t output_bytes_;
  std::vector<Stage> stages_;
};

/// TensorFlow reports a division by zero as Internal in TruncateDiv and TruncateMod.
KernelPtr failing_as_internal(KernelPtr kernel) {
  return make_kernel([kernel = std::move(kernel)](const KernelCall& call) {
    const Status status = catch_status([&] { kernel->run(call); });
    if (!status.ok()) fail(Code::internal, "{}", status.message);
  });
}

/// Finds the elements of an op's inputs one at a time, for strings, which cannot live in tiles.
class Broadcaster {
 public:
  explicit Broadcaster(const Operation& op) {
    for (int i = 0; i < op.input_count(); ++i) {
      views_.push_back(broadcast(operand_shape(op, i), op.output().shape));
    }
  }

  std::int64_t elements() const { return views_[0].elements(); }

  template <class T = std::string>
  const T& read(const KernelCall& call, int input, std::int64_t index) const {
    return call.input<T>(input)[views_[input].position(index)];
  }

 private:
  std::vector<StridedView> views_;
};

KernelPtr on_strings(const Operation& op, Formula formula) {
  return make_kernel([inputs = Broadcaster(op), formula](const KernelCall& call) {
    for (std::int64_t i = 0; i < inputs.elements(); ++i) {
      const std::string& a = inputs.read(call, 0, i);
      const std::string& b = inputs.read(call, 1, i);
      if (formula == Formula::add) {
        call.output<std::string>()[i] = a + b;
      } else {
        call.output<bool>()[i] = (a == b) == (formula == Formula::equal);
      }
    }
  });
}

KernelPtr select_strings(const Operation& op) {
  return make_kernel([inputs = Broadcaster(op)](const KernelCall& call) {
    for (std::int64_t i = 0; i < inputs.elements(); ++i) {
      call.output<std::string>()[i] = inputs.read(call, inputs.read<bool>(call, 0, i) ? 1 : 2, i);
    }
  });
}

/// For elements of `words` times `Word`.
template <class Word, int words = 1>
void select_loop(const void* const* inputs, void* out, std::int64_t count) {
  const auto* conditions = static_cast<const std::uint8_t*>(inputs[0]);
  const auto* chosen = static_cast<const Word*>(inputs[1]);
  const auto* others = static_cast<const Word*>(inputs[2]);
#pragma omp simd
  for (std::int64_t i = 0; i < count * words; ++i) {
    const Word a = chosen[i];
    const Word b = others[i];
    static_cast<Word*>(out)[i] = conditions[i / words] != 0 ? a : b;
  }
}

KernelPtr select(const Operation& op) {
  if (op.output().dtype == DType::string) return select_strings(op);
  switch (size_of(op.output().dtype)) {
    case 1: return tiled(op, select_loop<std::uint8_t>);
    case 2: return tiled(op, select_loop<std::uint16_t>);
    case 4: return tiled(op, select_loop<std::uint32_t>);
    case 8: return tiled(op, select_loop<std::uint64_t>);
    default: return tiled(op, select_loop<std::uint64_t, 2>);
  }
}

}  // namespace

KernelPtr elementwise(const Operation& op) {
  const auto program = ElementwiseProgram::of(op);
  const Formula first = program.steps[0].formula;
  if (has_incompatible_shapes(op)) {
    return make_kernel(
        [first](const KernelCall& call) { *call.output<bool>() = first == Formula::not_equal; });
  }
  if (op.dtype(0) == DType::string) return on_strings(op, first);
  KernelPtr kernel = std::make_unique<TiledProgram>(op, program);
  return op.op().starts_with("Truncate") ? failing_as_internal(std::move(kernel))
                                         : std::move(kernel);
}

KernelTable elementwise_kernels() {
  return {
      {"Select", select, HalfPrecision::native},
      {"SelectV2", select, HalfPrecision::native},
  };
}

}  // namespace troupe::cpu
