#include "devices/ops/math/reduction.hpp"

#include <cstring>

#include "devices/cpu/math/loops.hpp"
#include "devices/cpu/simd/simd.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/cpu/support/visit_number.hpp"

namespace troupe::cpu {
namespace {

using Pass = AxisReduction::Pass;

/// Runs the passes of a reduction. All it knows of the dtype is an elementwise loop and a size.
class Passes {
 public:
  Passes(const AxisReduction& reduction, DType dtype)
      : passes_(reduction.passes),
        formula_(reduction.formula),
        dtype_(dtype),
        size_(size_of(dtype)),
        loop_(loop_for(dtype, formula_)) {}

  /// `spare` has room for the reduction's intermediate elements.
  void run(const void* input, void* output, void* spare, int threads) const {
    if (passes_[0].length == 0) return fill_with_identity(output, passes_[0].written());
    const auto* source = static_cast<const std::byte*>(input);
    for (const Pass& pass : passes_) {
      auto* target = static_cast<std::byte*>(&pass == &passes_.back() ? output : spare);
      parallel_for(threads, pass.written(), [&](std::int64_t first, std::int64_t last) {
        run_share(pass, source, target, first, last);
      });
      source = target;
      spare = target + (pass.written() * size_);
    }
  }

 private:
  void fill_with_identity(void* output, std::int64_t count) const {
    visit_number(dtype_, [&]<class T>(T) {
      std::fill_n(static_cast<T*>(output), count, identity_of<T>(formula_));
    });
  }

  void run_share(const Pass& pass, const std::byte* source, std::byte* target, std::int64_t first,
                 std::int64_t last) const {
    while (first < last) {
      const std::int64_t column = first % pass.inner;
      const std::int64_t columns = std::min(pass.inner - column, last - first);
      const std::int64_t top = first / pass.inner % pass.groups() * pass.group;
      const std::int64_t outer = first / pass.inner / pass.groups();
      const std::int64_t corner = (((outer * pass.length) + top) * pass.inner) + column;
      const std::int64_t rows = std::min(pass.group, pass.length - top);
      if (pass.inner == 1) {
        fold_line(source + (corner * size_), rows, target + (first * size_));
      } else {
        fold_columns(source + (corner * size_), rows, pass.inner, target + (first * size_),
                     columns);
      }
      first += columns;
    }
  }

  void fold_line(const std::byte* values, std::int64_t count, void* out) const {
    if (dtype_ == DType::float32) {
      *static_cast<float*>(out) =
          simd::reduce(formula_, reinterpret_cast<const float*>(values), count);
      return;
    }
    // Folding the line in half, again and again, keeps the loop on dense arrays.
    alignas(std::max_align_t)
        std::array<std::byte, AxisReduction::max_group * sizeof(std::complex<double>)>
            line;
    std::memcpy(line.data(), values, count * size_);
    while (count > 1) {
      const std::int64_t pairs = count / 2;
      count -= pairs;
      loop_(formula_, 0, line.data(), line.data() + (count * size_), line.data(), pairs);
    }
    std::memcpy(out, line.data(), size_);
  }

  /// The rows are `stride` elements apart.
  void fold_columns(const std::byte* values, std::int64_t rows, std::int64_t stride, void* out,
                    std::int64_t columns) const {
    if (dtype_ == DType::float32) {
      return simd::reduce_columns(formula_, reinterpret_cast<const float*>(values), rows, stride,
                                  static_cast<float*>(out), columns);
    }
    std::memcpy(out, values, columns * size_);
    for (std::int64_t row = 1; row < rows; ++row) {
      loop_(formula_, 0, out, values + (row * stride * size_), out, columns);
    }
  }

  std::vector<Pass> passes_;
  Formula formula_;
  DType dtype_;
  std::size_t size_;
  Loop loop_;
};

void divide_all(DType dtype, void* sums, std::int64_t count, std::int64_t divisor) {
  // The mean of an empty axis is NaN for floats, and 0 for other dtypes.
  if (divisor == 0 && !is_floating(dtype)) return;
  visit_number(dtype, [&]<class T>(T) {
    using Divisor = std::conditional_t<std::is_integral_v<T>, T, decltype(std::real(T()))>;
    for (T& sum : std::span(static_cast<T*>(sums), count)) sum /= static_cast<Divisor>(divisor);
  });
}

/// Sums in 64 bits, so that a mean which fits does not overflow on the way.
KernelPtr integer_mean(const Operation& op, const AxisReduction& reduction) {
  const DType dtype = op.dtype(0);
  const DType sum_dtype = dtype == DType::uint64 ? dtype : DType::int64;
  const std::int64_t inputs = op.shape(0).elements();
  const std::int64_t outputs = reduction.result.elements();
  const auto run = [passes = Passes(reduction, sum_dtype), dtype, sum_dtype, inputs, outputs,
                    divisor = *reduction.divisor](const KernelCall& call) {
    auto* const terms = reinterpret_cast<std::int64_t*>(call.scratch);
    std::int64_t* const sums = terms + inputs;
    visit_arithmetic(dtype, [&]<class T>(T) { std::copy_n(call.input<T>(0), inputs, terms); });
    passes.run(terms, sums, sums + outputs, call.threads);
    divide_all(sum_dtype, sums, outputs, divisor);
    visit_arithmetic(dtype, [&]<class T>(T) { std::copy_n(sums, outputs, call.output<T>()); });
  };
  const std::int64_t spare = inputs + outputs + reduction.intermediate_elements();
  return make_kernel(run, {.scratch_bytes = spare * sizeof(std::int64_t)});
}

/// Replaces sums of squares by their roots.
void take_roots(DType dtype, void* sums, std::int64_t count) {
  visit_number(dtype, [&]<class T>(T) {
    for (T& sum : std::span(static_cast<T*>(sums), count)) {
      if constexpr (std::is_integral_v<T>) {
        // A sum that has wrapped around may be negative.
        sum = static_cast<T>(std::sqrt(std::max<T>(sum, 0)));
      } else {
        sum = std::sqrt(sum);
      }
    }
  });
}

/// Writes the squared magnitudes of `values`.
void square_all(DType dtype, const void* values, void* squares, std::int64_t count) {
  const void* factors = values;
  if (is_complex(dtype)) {
    loop_for(dtype, Formula::conjugate)(Formula::conjugate, 0, values, values, squares, count);
    factors = squares;
  }
  loop_for(dtype, Formula::multiply)(Formula::multiply, 0, values, factors, squares, count);
}

/// EuclideanNorm, and L2Loss, which has a divisor.
KernelPtr sum_of_squares(const Operation& op) {
  const AxisReduction reduction = AxisReduction::of(op);
  const TensorType& input = op.input(0);
  const std::size_t size = size_of(input.dtype);
  const auto run = [passes = Passes(reduction, input.dtype), input, size,
                    divisor = reduction.divisor,
                    outputs = reduction.result.elements()](const KernelCall& call) {
    parallel_for(call.threads, input.shape.elements(), [&](std::int64_t first, std::int64_t last) {
      square_all(input.dtype, call.input<std::byte>(0) + (first * size),
                 call.scratch + (first * size), last - first);
    });
    passes.run(call.scratch, call.outputs[0], call.scratch + input.byte_size(), call.threads);
    if (divisor) return divide_all(input.dtype, call.outputs[0], outputs, *divisor);
    take_roots(input.dtype, call.outputs[0], outputs);
  };
  return make_kernel(
      run, {.scratch_bytes = input.byte_size() + (reduction.intermediate_elements() * size)});
}

}  // namespace

KernelPtr reduce(const Operation& op) {
  const AxisReduction reduction = AxisReduction::of(op);
  const DType dtype = op.dtype(0);
  if (reduction.divisor && is_integer(dtype)) return integer_mean(op, reduction);
  const auto run = [passes = Passes(reduction, dtype), dtype, divisor = reduction.divisor,
                    outputs = reduction.result.elements()](const KernelCall& call) {
    passes.run(call.inputs[0], call.outputs[0], call.scratch, call.threads);
    if (divisor) divide_all(dtype, call.outputs[0], outputs, *divisor);
  };
  return make_kernel(run, {.scratch_bytes = reduction.intermediate_elements() * size_of(dtype)});
}

KernelTable reduction_kernels() {
  return {
      {"EuclideanNorm", sum_of_squares},
      {"L2Loss", sum_of_squares},
  };
}

}  // namespace troupe::cpu
