#include "devices/cuda/codegen/chain_source.hpp"

#include <algorithm>
#include <bit>

#include "devices/cuda/primitives/divisor.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cuda {
namespace {

// The size of the widest vector load.
constexpr std::size_t pack_bytes = 16;
// Fewer elements do not fill a GPU, so one thread for each is faster than vector loads.
constexpr std::int64_t min_packed_elements = 1 << 15;

std::string_view stored_type(DType dtype) {
  switch (dtype) {
    case DType::float16: return "Half";
    case DType::bfloat16: return "BFloat16";
    case DType::float32: return "float";
    case DType::float64: return "double";
    case DType::int8: return "signed char";
    case DType::int16: return "short";
    case DType::int32: return "int";
    case DType::int64: return "long long";
    case DType::uint8: return "unsigned char";
    case DType::uint16: return "unsigned short";
    case DType::uint32: return "unsigned";
    case DType::uint64: return "unsigned long long";
    default: return "bool";
  }
}

std::string_view computed_type(DType dtype) {
  return is_half(dtype) ? "float" : stored_type(dtype);
}

/// Whether each group of `width` elements is contiguous, and aligned if the tensor is.
bool is_packed(const StridedView& view, int width) {
  const auto outer = std::span(view.axes).first(view.rank - 1);
  return view.axes[view.rank - 1].stride == 1 && view.offset % width == 0 &&
         std::ranges::all_of(outer, [&](const auto& axis) { return axis.stride % width == 0; });
}

int width_of(const Chain& chain, std::int64_t elements) {
  if (elements < min_packed_elements) return 1;
  std::size_t widest = 2;
  for (const int result : chain.results) widest = std::max(widest, size_of(chain.dtype_of(result)));
  for (const Chain::Input& input : chain.inputs) widest = std::max(widest, size_of(input.dtype));
  auto width = static_cast<int>(pack_bytes / widest);
  for (const Chain::Input& input : chain.inputs) {
    while (input.view.axes[input.view.rank - 1].size % width != 0) width /= 2;
  }
  return width;
}

/// Adds `number` as a kernel argument, and returns the expression that reads it.
std::string add_argument(std::int64_t number, ChainSource& source) {
  source.numbers.push_back(static_cast<std::uint32_t>(number));
  return fmt::format("arguments.numbers[{}]", source.numbers.size() - 1);
}

/// An expression for the position of element `i`, relative to the view's offset. Each outer axis
/// adds its index times the difference between its stride and the span of the next inner axis. The
/// unsigned sum may wrap around.
std::string position_in(const StridedView& view, const std::string& stride, ChainSource& source) {
  std::string sum = fmt::format("i * {}", stride);
  std::int64_t inner = 1;
  for (int axis = view.rank - 1; axis > 0; --axis) {
    const StridedView::Axis& within = view.axes[axis];
    const Divisor divisor(inner *= within.size);
    const std::string factor = add_argument(divisor.factor(), source);
    const std::string shift = add_argument(divisor.shift(), source);
    sum += fmt::format(
        " + unsigned((unsigned long long)i * {} >> {}) * {}", factor, shift,
        add_argument(view.axes[axis - 1].stride - (within.size * within.stride), source));
  }
  return sum;
}

std::string load(const Chain::Input& input, int index, ChainSource& source) {
  const StridedView& view = input.view;
  const std::int64_t step = view.axes[view.rank - 1].stride;
  const std::string stride =
      std::abs(step) <= 1 ? std::to_string(step) : add_argument(step, source);
  const std::string first =
      fmt::format("(const {}*)arguments.tensors[{}] + int({})", stored_type(input.dtype), index,
                  position_in(view, stride, source));
  return is_packed(view, source.width)
             ? fmt::format("load<{}>({})", source.width, first)
             : fmt::format("collect<{}>({}, {})", source.width, first, stride);
}

std::string value_of(const Chain& chain, const Chain::Step& step) {
  const auto [a, b, c] = step.operands;
  const DType from = chain.dtype_of(a);
  if (step.kind == Chain::Kind::select) return fmt::format("r{} ? r{} : r{}", a, b, c);
  if (step.kind == Chain::Kind::cast) {
    const bool truncates = is_floating(from) && is_integer(step.dtype);
    return truncates ? fmt::format("whole_part<{}>(r{})", stored_type(step.dtype), a)
                     : fmt::format("r{}", a);
  }
  return std::string(expression_of(step.formula, is_floating(from)));
}

/// Declares the names that a formula's expression uses.
std::string operands_of(const Chain& chain, const Chain::Step& step, std::string_view value) {
  if (step.kind != Chain::Kind::formula) return {};
  const DType dtype = chain.dtype_of(step.operands[0]);
  std::string text = fmt::format("using T = {}; const T a = r{}, b = r{}; ", computed_type(dtype),
                                 step.operands[0], step.operands[1]);
  if (is_floating(dtype)) {
    text += fmt::format("using U = T; using S = {}; ", stored_type(dtype));
  } else {
    text += size_of(dtype) > 4 ? "using U = unsigned long long; " : "using U = unsigned; ";
  }
  if (value.find("alpha") != std::string_view::npos) {
    text += fmt::format("const T alpha = __uint_as_float({}u); ",
                        std::bit_cast<std::uint32_t>(step.alpha));
  }
  return text;
}

/// Each step rounds to its dtype, so that a fused chain gives the same bits as its separate ops.
std::string statement_of(const Chain& chain, int index) {
  const Chain::Step& step = chain.steps[index - chain.inputs.size()];
  const std::string value = value_of(chain, step);
  return fmt::format("    {0} r{1};\n    {{ {2}r{1} = ({0})(convert<{3}>({4})); }}\n",
                     computed_type(step.dtype), index, operands_of(chain, step, value),
                     stored_type(step.dtype), value);
}

}  // namespace

ChainSource ChainSource::of(const Chain& chain, std::int64_t elements) {
  const int width = width_of(chain, elements);
  ChainSource source{.numbers = {static_cast<std::uint32_t>(elements)}, .width = width};
  const int inputs = static_cast<int>(chain.inputs.size());
  std::string before;
  std::string each;
  std::string after;
  for (int i = 0; i < inputs; ++i) {
    before += fmt::format("  const auto in{} = {};\n", i, load(chain.inputs[i], i, source));
    each += fmt::format("    const {0} r{1} = ({0})in{1}.at[k];\n",
                        computed_type(chain.dtype_of(i)), i);
  }
  for (int i = inputs; i < chain.registers(); ++i) each += statement_of(chain, i);
  for (int i = 0; i < std::ssize(chain.results); ++i) {
    const std::string_view type = stored_type(chain.dtype_of(chain.results[i]));
    before += fmt::format("  Pack<{}, {}> out{};\n", type, width, i);
    each += fmt::format("    out{}.at[k] = convert<{}>(r{});\n", i, type, chain.results[i]);
    after += fmt::format("  store(arguments.tensors[{}], i, out{});\n", inputs + i, i);
  }
  if (source.numbers.size() % 2 == 1) source.numbers.push_back(0);
  source.text = fmt::format(R"(#include "prelude.h"
struct Arguments {{ unsigned numbers[{6}]; void* tensors[{0}]; }};
extern "C" __global__ void __launch_bounds__({1}) generated(const Arguments arguments) {{
  const unsigned i = (blockIdx.x * {1}u + threadIdx.x) * {2}u;
  if (i >= arguments.numbers[0]) return;
{3}#pragma unroll
  for (int k = 0; k < {2}; ++k) {{
{4}  }}
{5}}}
)",
                            inputs + chain.results.size(), block, width, before, each, after,
                            source.numbers.size());
  return source;
}

}  // namespace troupe::cuda
