#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>

#include "devices/common/strided_copy.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cpu {
namespace {

std::string element_text(DType dtype, const void* values, std::int64_t index) {
  if (dtype == DType::string) return static_cast<const std::string*>(values)[index];
  if (dtype == DType::variant || size_of(dtype) == 0) return "?";
  const auto* element = static_cast<const std::byte*>(values) + (index * size_of(dtype));
  return to_string(Tensor::borrow(element, dtype, {}));
}

/// Shows the first elements of each input but the first, as in "[x is] [1 2 3...]".
class Summary {
 public:
  explicit Summary(const Operation& op)
      : types_(op.input_types()), limit_(op.attribute<std::int64_t>("summarize")) {}

  std::string of(const KernelCall& call) const {
    std::string text;
    for (std::size_t input = 1; input < types_.size(); ++input) {
      const std::int64_t count = types_[input].shape.elements();
      const std::int64_t shown = limit_ < 0 ? count : std::min(limit_, count);
      text += input == 1 ? "[" : " [";
      for (std::int64_t i = 0; i < shown; ++i) {
        if (i > 0) text += ' ';
        text += element_text(types_[input].dtype, call.inputs[input], i);
      }
      text += shown < count ? "...]" : "]";
    }
    return text;
  }

 private:
  Types types_;
  std::int64_t limit_;
};

KernelPtr assertion(const Operation& op) {
  return make_kernel([summary = Summary(op)](const KernelCall& call) {
    if (!*call.input<bool>(0))
      fail(Code::invalid_argument, "assertion failed: {}", summary.of(call));
  });
}

template <class T>
KernelPtr check_finite(const Operation& op) {
  return make_kernel([count = op.shape(0).elements(), message = op.attributes().get<std::string>(
                                                          "message", "")](const KernelCall& call) {
    const std::span values(call.input<T>(0), count);
    const auto found = std::ranges::find_if(values, [](T value) { return !std::isfinite(value); });
    if (found != values.end()) {
      fail(Code::invalid_argument, "{}: element {} is {}", message, found - values.begin(),
           std::isnan(*found) ? "NaN" : "Inf");
    }
    std::ranges::copy(values, call.output<T>());
  });
}

KernelPtr check_numerics(const Operation& op) {
  return op.dtype(0) == DType::float32 ? check_finite<float>(op) : check_finite<double>(op);
}

/// Prints to standard error, whichever stream the model names, because standard output belongs to
/// the application.
void show(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

KernelPtr print_beside(const Operation& op) {
  return make_kernel(
      [summary = Summary(op), type = op.input(0),
       message = op.attributes().get<std::string>("message", ""),
       limit = op.attribute<std::int64_t>("first_n"),
       runs = std::make_shared<std::atomic<std::int64_t>>()](const KernelCall& call) {
        if (limit < 0 || (*runs)++ < limit) show(message + summary.of(call) + '\n');
        copy_contiguous(type.dtype, call.inputs[0], call.outputs[0], type.byte_size());
      });
}

KernelPtr print_text(const Operation& op) {
  return make_kernel([end = op.attribute<std::string>("end")](const KernelCall& call) {
    show(*call.input<std::string>(0) + end);
  });
}

}  // namespace

KernelTable checks_kernels() {
  return {
      {"Assert", assertion, HalfPrecision::native},
      {"CheckNumerics", check_numerics},
      {"CheckNumericsV2", check_numerics},
      {"Print", print_beside, HalfPrecision::native},
      {"PrintV2", print_text},
  };
}

}  // namespace troupe::cpu
