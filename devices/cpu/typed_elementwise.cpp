// Elementwise ops that mix dtypes or are not float32. They are not fused.
#include "devices/cpu/cursor.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/threads.hpp"
#include "devices/cpu/typed_formula.hpp"
#include "devices/ops/elementwise.hpp"
#include "messages/dtypes.hpp"

namespace troupe::cpu {
namespace {

/// One step over the elements from `first` to `last`. The output is dense.
using StepLoop = void (*)(const ElementwiseProgram::Step& step, const void* a, Cursor at_a,
                          const void* b, Cursor at_b, void* out, std::int64_t first,
                          std::int64_t last);

template <class In, class Out, bool comparison>
void step_loop(const ElementwiseProgram::Step& step, const void* a, Cursor at_a, const void* b,
               Cursor at_b, void* out, std::int64_t first, std::int64_t last) {
  Out* next = static_cast<Out*>(out) + first;
  const auto run = [&](std::int64_t count, const Cursor& left, const Cursor& right) {
    for (std::int64_t i = 0; i < count; ++i) {
      const In x = static_cast<const In*>(a)[left.position() + (i * left.stride())];
      const In y = static_cast<const In*>(b)[right.position() + (i * right.stride())];
      if constexpr (comparison) {
        *next++ = compare(step.formula, x, y);
      } else {
        *next++ = apply_typed(step.formula, x, y, step.alpha);
      }
    }
  };
  for_each_run(first, last, run, at_a, at_b);
}

template <class From, class To>
To cast_value(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    // C++ leaves a value out of range undefined. This is what x86, and so TensorFlow, gives.
    using Through = std::conditional_t<sizeof(To) < 4 || std::is_same_v<To, std::int32_t>,
                                       std::int32_t, std::int64_t>;
    constexpr auto lowest = std::numeric_limits<Through>::lowest();
    constexpr From bound = -static_cast<From>(lowest);
    if (std::is_same_v<To, std::uint64_t> && value >= bound && value < 2 * bound) {
      return static_cast<To>(value);
    }
    return static_cast<To>(value >= -bound && value < bound ? static_cast<Through>(value) : lowest);
  } else {
    return static_cast<To>(+value);
  }
}

using CastLoop = void (*)(const void* from, void* to, std::int64_t first, std::int64_t last);

template <class From, class To>
void cast_loop(const void* from, void* to, std::int64_t first, std::int64_t last) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
#pragma omp simd
  for (std::int64_t i = first; i < last; ++i) target[i] = cast_value<From, To>(source[i]);
}

template <class Bits>
KernelPtr select_bits(const Operation& op) {
  const Shape& shape = op.output().shape;
  const std::array views{broadcast(condition_shape(op), shape), broadcast(op.shape(1), shape),
                         broadcast(op.shape(2), shape)};
  return make_kernel([views, total = shape.elements()](const KernelCall& call) {
    parallel_for(call.threads, total, [&](std::int64_t first, std::int64_t last) {
      Bits* next = call.output<Bits>() + first;
      const auto run = [&](std::int64_t count, const Cursor& test, const Cursor& a,
                           const Cursor& b) {
        for (std::int64_t i = 0; i < count; ++i) {
          const std::array choices{call.input<Bits>(2)[b.position() + (i * b.stride())],
                                   call.input<Bits>(1)[a.position() + (i * a.stride())]};
          *next++ =
              choices[call.input<std::uint8_t>(0)[test.position() + (i * test.stride())] != 0];
        }
      };
      for_each_run(first, last, run, Cursor(views[0], first), Cursor(views[1], first),
                   Cursor(views[2], first));
    });
  });
}

KernelPtr cast(const Operation& op) {
  const CastLoop loop = visit_arithmetic(op.dtype(0), [&]<class From>(From) {
    return visit_arithmetic(op.output().dtype,
                            []<class To>(To) -> CastLoop { return cast_loop<From, To>; });
  });
  return make_kernel([loop, total = op.shape(0).elements()](const KernelCall& call) {
    parallel_for(call.threads, total, [&](std::int64_t first, std::int64_t last) {
      loop(call.inputs[0], call.outputs[0], first, last);
    });
  });
}

KernelPtr select(const Operation& op) {
  switch (size_of(op.output().dtype)) {
    case 1: return select_bits<std::uint8_t>(op);
    case 2: return select_bits<std::uint16_t>(op);
    case 4: return select_bits<std::uint32_t>(op);
    case 8: return select_bits<std::uint64_t>(op);
    default: fail(Code::unimplemented, "{} is not supported here", op.output().dtype);
  }
}

}  // namespace

KernelPtr typed_elementwise(const Operation& op) {
  const auto program = ElementwiseProgram::of(op);
  const StepLoop loop = visit_arithmetic(op.dtype(0), [&]<class T>(T) -> StepLoop {
    return gives_bool(program.steps[0].formula) ? step_loop<T, bool, true> : step_loop<T, T, false>;
  });
  // Only AddN has several steps, and each reads the sum so far, which the output can hold.
  std::vector views(program.inputs + program.steps.size(), whole(op.output().shape));
  for (int i = 0; i < program.inputs; ++i) views[i] = broadcast(op.shape(i), op.output().shape);
  return make_kernel([program, loop, views](const KernelCall& call) {
    const auto memory = [&](int index) {
      return index < program.inputs ? call.inputs[index] : call.outputs[0];
    };
    parallel_for(call.threads, views[0].elements(), [&](std::int64_t first, std::int64_t last) {
      for (const auto& step : program.steps) {
        loop(step, memory(step.a), {views[step.a], first}, memory(step.b), {views[step.b], first},
             call.outputs[0], first, last);
      }
    });
  });
}

KernelTable typed_elementwise_kernels() {
  return {
      {"Cast", cast, Halves::native},
      {"Select", select, Halves::native},
      {"SelectV2", select, Halves::native},
  };
}

}  // namespace troupe::cpu
