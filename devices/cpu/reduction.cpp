#include "devices/ops/reduction.hpp"

#include "devices/cpu/indices.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/simd.hpp"
#include "devices/cpu/threads.hpp"
#include "devices/cpu/typed_formula.hpp"
#include "messages/dtypes.hpp"

namespace troupe::cpu {
namespace {

using Pass = Reduction::Pass;

/// Reduces each of `columns` columns of `rows` rows that are `stride` apart.
template <class T>
void reduce_block(Formula formula, const T* values, std::int64_t rows, std::int64_t stride, T* out,
                  std::int64_t columns) {
  if constexpr (std::is_same_v<T, float>) {
    if (stride == 1) {
      *out = simd::reduce(formula, values, rows);
    } else {
      simd::reduce_columns(formula, values, rows, stride, out, columns);
    }
  } else {
    std::fill_n(out, columns, identity_of<T>(formula));
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t i = 0; i < columns; ++i) {
        out[i] = apply_typed(formula, out[i], values[(row * stride) + i]);
      }
    }
  }
}

template <class T>
void run_pass(Formula formula, const Pass& pass, const T* source, T* target, int threads) {
  parallel_for(threads, pass.written(), [&](std::int64_t first, std::int64_t last) {
    while (first < last) {
      const std::int64_t column = first % pass.inner;
      const std::int64_t columns = std::min(pass.inner - column, last - first);
      const std::int64_t top = first / pass.inner % pass.groups() * pass.group;
      const std::int64_t outer = first / pass.inner / pass.groups();
      reduce_block(formula, source + (((outer * pass.length) + top) * pass.inner) + column,
                   std::min(pass.group, pass.length - top), pass.inner, target + first, columns);
      first += columns;
    }
  });
}

template <class T>
void divide_all(T* values, std::int64_t count, std::int64_t divisor) {
  // The mean of no floats is NaN, and of no integers 0.
  using Divisor = std::conditional_t<std::is_floating_point_v<T>, T, std::int64_t>;
  if (std::is_integral_v<T> && divisor == 0) return;
  for (std::int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<T>(values[i] / static_cast<Divisor>(divisor));
  }
}

template <class T>
void run_reduction(const Reduction& reduction, const KernelCall& call) {
  const T* source = call.input<T>(0);
  T* spare = reinterpret_cast<T*>(call.scratch);
  for (const Pass& pass : reduction.passes) {
    T* target = &pass == &reduction.passes.back() ? call.output<T>() : spare;
    run_pass(reduction.formula, pass, source, target, call.threads);
    source = target;
    spare = target + pass.written();
  }
  if (reduction.divisor)
    divide_all(call.output<T>(), reduction.result.elements(), *reduction.divisor);
}

/// The first position of the extreme among `length` values that are `stride` apart.
template <class T>
std::int64_t find_extreme(bool greatest, const T* values, std::int64_t length,
                          std::int64_t stride) {
  // Starting from the type's limit, as TensorFlow does, passes over NaN.
  T best = greatest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  std::int64_t position = 0;
  for (std::int64_t i = 0; i < length; ++i) {
    const T value = values[i * stride];
    if (greatest ? value > best : value < best) {
      best = value;
      position = i;
    }
  }
  return position;
}

KernelPtr search(const Operation& op) {
  return make_kernel([pass = search_of(op), greatest = op.op() == "ArgMax", dtype = op.dtype(0),
                      index_dtype = op.output().dtype](const KernelCall& call) {
    parallel_for(call.threads, pass.written(), [&](std::int64_t first, std::int64_t last) {
      visit_arithmetic(dtype, [&]<class T>(T) {
        for (std::int64_t i = first; i < last; ++i) {
          const T* values =
              call.input<T>(0) + (i / pass.inner * pass.length * pass.inner) + (i % pass.inner);
          write_index(call.outputs[0], index_dtype, i,
                      find_extreme(greatest, values, pass.length, pass.inner));
        }
      });
    });
  });
}

}  // namespace

KernelPtr reduce(const Operation& op) {
  const Reduction reduction = Reduction::of(op);
  const DType dtype = op.dtype(0);
  if (reduction.divisor && is_integer(dtype) && size_of(dtype) < 4) {
    // Their sum would overflow before the division.
    fail(Code::unimplemented, "{} is not supported here", dtype);
  }
  const auto run = visit_arithmetic(dtype, []<class T>(T) { return &run_reduction<T>; });
  return make_kernel([reduction, run](const KernelCall& call) { run(reduction, call); },
                     {.scratch_bytes = reduction.intermediate_elements() * size_of(dtype)});
}

KernelTable reduction_kernels() {
  return {
      {"ArgMax", search},
      {"ArgMin", search},
  };
}

}  // namespace troupe::cpu
