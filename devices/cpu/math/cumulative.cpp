// Ops that go along one axis in order: cumulative sums and products, ArgMax and ArgMin.
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/cpu/support/visit_number.hpp"
#include "devices/ops/math/reduction.hpp"
#include "devices/ops/math/scalar_formulas.hpp"
#include "messages/core/half.hpp"

namespace troupe::cpu {
namespace {

using Lines = AxisReduction::Pass;

struct CumulativeOptions {
  Lines lines;
  bool exclusive;
  bool reverse;
};

template <Formula formula>
struct Running {
  template <class T>
  static T start() {
    return identity_of<T>(formula);
  }

  template <class T>
  static T next(T total, T value) {
    return scalar::apply<formula>(total, value);
  }
};

struct RunningLogSumExp {
  template <class T>
  static T start() {
    return -std::numeric_limits<T>::infinity();
  }

  template <class T>
  static T next(T total, T value) {
    const T high = scalar::apply<Formula::maximum>(total, value);
    return high == start<T>()
               ? high
               : high + std::log1p(std::exp(scalar::apply<Formula::minimum>(total, value) - high));
  }
};

/// Scans the lines from `first` to `last`, neighbouring ones side by side. It computes in T and
/// keeps each total as Stored, so that 16-bit floats are rounded as often as TensorFlow's.
template <class Rule, class T, class Stored = T>
void scan_lines(const CumulativeOptions& scan, const KernelCall& call, std::int64_t first,
                std::int64_t last) {
  const auto [outer, length, inner, group] = scan.lines;
  const std::int64_t step = scan.reverse ? -inner : inner;
  const std::int64_t lag = scan.exclusive ? step : 0;
  const auto* values = call.input<Stored>(0);
  auto* totals = call.output<Stored>();
  while (first < last) {
    const std::int64_t columns = std::min(inner - (first % inner), last - first);
    std::int64_t row =
        (((first / inner * length) + (scan.reverse ? length - 1 : 0)) * inner) + (first % inner);
    for (std::int64_t i = row; i < row + columns; ++i) {
      totals[i] = scan.exclusive ? static_cast<Stored>(Rule::template start<T>()) : values[i];
    }
    for (std::int64_t done = 1; done < length; ++done) {
      row += step;
      for (std::int64_t i = row; i < row + columns; ++i) {
        totals[i] = static_cast<Stored>(
            Rule::next(static_cast<T>(totals[i - step]), static_cast<T>(values[i - lag])));
      }
    }
    first += columns;
  }
}

using ScanLines = void (*)(const CumulativeOptions&, const KernelCall&, std::int64_t first,
                           std::int64_t last);

template <class Rule>
ScanLines scan_for(DType dtype) {
  if (dtype == DType::float16) return scan_lines<Rule, float, _Float16>;
  if (dtype == DType::bfloat16) return scan_lines<Rule, float, BFloat16>;
  if constexpr (std::is_same_v<Rule, RunningLogSumExp>) {
    return dtype == DType::float32 ? scan_lines<Rule, float> : scan_lines<Rule, double>;
  } else {
    return visit_number(dtype, []<class T>(T) -> ScanLines {
      if constexpr (std::is_integral_v<T>) {
        return scan_lines<Rule, std::make_unsigned_t<T>>;
      } else {
        return scan_lines<Rule, T>;
      }
    });
  }
}

KernelPtr scan_with(const Operation& op, ScanLines walk) {
  const CumulativeOptions scan{lines_of(op), op.attribute<bool>("exclusive"),
                               op.attribute<bool>("reverse")};
  return make_kernel([scan, walk](const KernelCall& call) {
    parallel_for(call.threads, scan.lines.written(),
                 [&](std::int64_t first, std::int64_t last) { walk(scan, call, first, last); });
  });
}

template <class Rule>
KernelPtr scan(const Operation& op) {
  return scan_with(op, scan_for<Rule>(op.dtype(0)));
}

/// The first position of the extreme along the line that starts at `start`.
template <class T>
std::int64_t find_extreme(bool greatest, const Lines& lines, const void* input,
                          std::int64_t start) {
  const T* values = static_cast<const T*>(input) + start;
  // Starting from the type's limit, as TensorFlow does, skips NaN.
  T best = greatest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  std::int64_t position = 0;
  for (std::int64_t i = 0; i < lines.length; ++i) {
    const T value = values[i * lines.inner];
    if (greatest ? value > best : value < best) {
      best = value;
      position = i;
    }
  }
  return position;
}

void write_position(void* positions, std::size_t size, std::int64_t i, std::int64_t position) {
  switch (size) {
    case 2: static_cast<std::uint16_t*>(positions)[i] = static_cast<std::uint16_t>(position); break;
    case 4: static_cast<std::int32_t*>(positions)[i] = static_cast<std::int32_t>(position); break;
    default: static_cast<std::int64_t*>(positions)[i] = position;
  }
}

KernelPtr arg_min_max(const Operation& op) {
  const auto find = visit_arithmetic(op.dtype(0), []<class T>(T) { return &find_extreme<T>; });
  return make_kernel([lines = lines_of(op), greatest = op.op() == "ArgMax", find,
                      size = size_of(op.output().dtype)](const KernelCall& call) {
    parallel_for(call.threads, lines.written(), [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) {
        const std::int64_t start =
            (i / lines.inner * lines.length * lines.inner) + (i % lines.inner);
        write_position(call.outputs[0], size, i, find(greatest, lines, call.inputs[0], start));
      }
    });
  });
}

}  // namespace

KernelTable cumulative_kernels() {
  return {
      {"Cumsum", scan<Running<Formula::add>>, HalfPrecision::native},
      {"Cumprod", scan<Running<Formula::multiply>>, HalfPrecision::native},
      {"CumulativeLogsumexp", scan<RunningLogSumExp>, HalfPrecision::native},
      {"ArgMax", arg_min_max},
      {"ArgMin", arg_min_max},
  };
}

}  // namespace troupe::cpu
