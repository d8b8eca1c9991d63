#include "shell/language/literals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

namespace troupe::cli::shell {
namespace {

using Integer = std::int64_t;
using Elements = std::vector<const Value*>;

[[noreturn]] void reject(const std::string& message) {
  throw Error(Code::invalid_argument, message);
}

Shape shape_of(const Value& literal) {
  Shape shape;
  for (const List* list = literal.as<List>(); list != nullptr;) {
    shape.push_back(std::ssize(list->items));
    list = list->items.empty() ? nullptr : list->items[0].as<List>();
  }
  return shape;
}

void collect(const Value& value, const Shape& shape, int axis, Elements& elements) {
  const List* list = value.as<List>();
  if ((list == nullptr) != (axis == shape.rank())) reject("a list mixes elements and lists");
  if (list == nullptr) return elements.push_back(&value);
  if (std::ssize(list->items) != shape[axis]) {
    reject(fmt::format("one row has {}, but another has {}", counted(shape[axis], "item"),
                       list->items.size()));
  }
  for (const Value& item : list->items) collect(item, shape, axis + 1, elements);
}

Elements elements_of(const Value& literal) {
  Elements elements;
  collect(literal, shape_of(literal), 0, elements);
  return elements;
}

template <class T>
Tensor gathered(const Value& literal, DType dtype) {
  std::vector<T> values;
  for (const Value* element : elements_of(literal)) {
    if constexpr (std::is_same_v<T, double>) {
      if (element->is<Integer>()) {
        values.push_back(number_of(*element));
        continue;
      }
    }
    if (!element->is<T>()) {
      reject(fmt::format("expected {}, got {}", to_string(dtype), kind_of(*element)));
    }
    values.push_back(*element->as<T>());
  }
  return Tensor::from(values, shape_of(literal));
}

Tensor as_complex(const Tensor& real) {
  return Tensor::build(DType::complex128, real.shape(), [&](void* to) {
    std::ranges::copy(real.values<double>(), static_cast<std::complex<double>*>(to));
  });
}

template <class T>
Value listed(const Tensor& tensor) {
  List list;
  for (const T& each : tensor.values<T>()) list.items.push_back({each});
  return tensor.shape().rank() == 0 ? list.items[0] : Value{std::move(list)};
}

std::optional<Value> fold_floats(std::string_view op, double a, double b) {
  if (op == "AddV2") return Value{a + b};
  if (op == "Sub") return Value{a - b};
  if (op == "Mul") return Value{a * b};
  if (op == "RealDiv") return Value{a / b};
  if (op == "Pow") return Value{std::pow(a, b)};
  if (op == "FloorDiv") return Value{std::floor(a / b)};
  if (op != "FloorMod") return {};
  const double rest = std::fmod(a, b);
  return Value{rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest};
}

/// Returns whether it overflows.
bool raise(Integer base, Integer exponent, Integer& result) {
  for (result = 1; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(result, base, &result)) return true;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
  }
  return false;
}

std::optional<Value> fold_integers(std::string_view op, Integer a, Integer b) {
  Integer result = 0;
  bool overflows = false;
  if (op == "AddV2") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (op == "Sub") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (op == "Mul" || (op == "FloorDiv" && b == -1)) {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (op == "Pow" && b >= 0) {
    overflows = raise(a, b, result);
  } else if (op == "FloorDiv" || op == "FloorMod") {
    if (b == 0) reject("integer division by zero");
    const Integer rest = b == -1 ? 0 : a % b;
    const Integer borrow = rest != 0 && (rest < 0) != (b < 0) ? 1 : 0;
    result = op == "FloorMod" ? rest + (borrow * b) : (a / b) - borrow;
  } else {
    return fold_floats(op, static_cast<double>(a), static_cast<double>(b));
  }
  if (overflows) reject("the result does not fit 64 bits");
  return Value{result};
}

}  // namespace

bool is_literal(const Value& value) {
  if (const List* list = value.as<List>()) return std::ranges::all_of(list->items, is_literal);
  return value.is<bool>() || value.is_number() || value.is<std::string>();
}

DType natural_dtype(const Value& literal) {
  const Elements elements = elements_of(literal);
  if (elements.empty() || std::ranges::any_of(elements, &Value::is<double>)) return DType::float32;
  if (elements[0]->is<bool>()) return DType::boolean;
  if (elements[0]->is<std::string>()) return DType::string;
  const auto is_wide = [](const Value* each) {
    return each->is<Integer>() && !std::in_range<std::int32_t>(*each->as<Integer>());
  };
  return std::ranges::any_of(elements, is_wide) ? DType::int64 : DType::int32;
}

Tensor literal_tensor(const Value& literal, DType dtype) {
  switch (dtype) {
    case DType::invalid: return literal_tensor(literal, natural_dtype(literal));
    case DType::boolean: return gathered<bool>(literal, dtype);
    case DType::string: return gathered<std::string>(literal, dtype);
    case DType::float16:
    case DType::bfloat16:
    case DType::float32:
    case DType::float64: return gathered<double>(literal, dtype).converted(dtype);
    case DType::complex64:
    case DType::complex128: return as_complex(gathered<double>(literal, dtype)).converted(dtype);
    default: return gathered<Integer>(literal, dtype).converted(dtype);
  }
}

Value literal_from(const Tensor& tensor) {
  constexpr std::int64_t max_items = 1 << 16;
  if (tensor.shape().rank() > 1 || tensor.shape().elements() > max_items) {
    reject("expected a scalar or a short vector, got shape " + to_string(tensor.shape()));
  }
  switch (tensor.dtype()) {
    case DType::boolean: return listed<bool>(tensor);
    case DType::string: return listed<std::string>(tensor);
    case DType::float16:
    case DType::bfloat16:
    case DType::float32:
    case DType::float64: return listed<double>(tensor.converted(DType::float64));
    default: return listed<Integer>(tensor.converted(DType::int64));
  }
}

double number_of(const Value& number) {
  return number.is<double>() ? *number.as<double>() : static_cast<double>(*number.as<Integer>());
}

std::optional<Value> fold(std::string_view op, const std::vector<Value>& operands) {
  if (!std::ranges::all_of(operands, &Value::is_number)) return {};
  if (op == "Neg") return fold("Mul", {operands[0], {Integer{-1}}});
  if (operands.size() != 2) return {};
  if (std::ranges::all_of(operands, &Value::is<Integer>)) {
    return fold_integers(op, *operands[0].as<Integer>(), *operands[1].as<Integer>());
  }
  return fold_floats(op, number_of(operands[0]), number_of(operands[1]));
}

}  // namespace troupe::cli::shell
