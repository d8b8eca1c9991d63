#include "shell/terminal/array_text.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "shell/terminal/float_text.hpp"

namespace troupe::cli::shell {
namespace {

using Texts = std::vector<std::string>;
using Positions = std::vector<std::int64_t>;

// numpy's defaults.
constexpr std::int64_t max_full_elements = 1000;
constexpr std::int64_t usual_edge = 3;
constexpr std::size_t line_width = 75;
// Bounds that numpy lacks. Beyond `max_shown_elements`, each axis shows only its two ends.
constexpr std::int64_t max_shown_elements = 10'000;
constexpr std::size_t max_string_bytes = 1000;

/// How many items are shown at either end of an axis that has more than twice as many.
std::int64_t edge_of(const Shape& shape) {
  if (shape.elements() <= max_full_elements) return max_full_elements;
  std::int64_t shown = 1;
  for (const std::int64_t size : shape) shown *= std::min(size, 2 * usual_edge);
  return shown <= max_shown_elements ? usual_edge : 1;
}

/// The elements that are shown, as a vector.
Tensor shown_elements(const Tensor& tensor, std::int64_t edge) {
  Positions positions{0};
  for (const std::int64_t size : tensor.shape()) {
    Positions longer;
    for (const std::int64_t outer : positions) {
      for (std::int64_t i = 0; i < size; ++i) {
        if (i == edge) i = std::max(i, size - edge);
        longer.push_back((outer * size) + i);
      }
    }
    positions = std::move(longer);
  }
  if (tensor.dtype() == DType::string) {
    Texts strings;
    for (const std::int64_t each : positions) strings.push_back(tensor.values<std::string>()[each]);
    return Tensor::from(strings);
  }
  const std::size_t size = size_of(tensor.dtype());
  return Tensor::build(tensor.dtype(), {std::ssize(positions)}, [&](void* to) {
    for (std::size_t i = 0; i < positions.size(); ++i) {
      std::memcpy(static_cast<char*>(to) + (i * size),
                  static_cast<const char*>(tensor.data()) + (positions[i] * size), size);
    }
  });
}

/// Formats bytes as Python's repr does.
std::string bytes_text(std::string_view bytes) {
  const bool prefers_double =
      bytes.find('\'') != std::string_view::npos && bytes.find('"') == std::string_view::npos;
  const char quote = prefers_double ? '"' : '\'';
  std::string text{'b', quote};
  for (const char each : bytes.substr(0, max_string_bytes)) {
    if (const std::size_t found = std::string_view("\n\r\t").find(each); found < 3) {
      text += {'\\', std::string_view("nrt")[found]};
    } else if (each < ' ' || each > '~') {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(each));
    } else {
      if (each == quote || each == '\\') text += '\\';
      text += each;
    }
  }
  return text + quote + (bytes.size() > max_string_bytes ? "..." : "");
}

template <class T>
Texts integer_texts(const Tensor& shown) {
  const Tensor wide = shown.converted(dtype_of<T>());
  Texts texts;
  std::size_t width = 0;
  for (const T each : wide.values<T>()) {
    width = std::max(width, texts.emplace_back(std::to_string(each)).size());
  }
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

Texts float_texts(const Tensor& shown, bool is_scalar) {
  const Tensor wide = shown.converted(DType::float64);
  const std::span values = wide.values<double>();
  if (is_scalar) return {scalar_float_text(values[0], shown.dtype())};
  return float_column({values.begin(), values.end()}, shown.dtype());
}

Texts complex_texts(const Tensor& shown, bool is_scalar) {
  const DType part = shown.dtype() == DType::complex64 ? DType::float32 : DType::float64;
  const Tensor wide = shown.converted(DType::complex128);
  std::vector<double> real;
  std::vector<double> imaginary;
  for (std::int64_t i = 0; i < shown.shape().elements(); ++i) {
    real.push_back(static_cast<const double*>(wide.data())[2 * i]);
    imaginary.push_back(static_cast<const double*>(wide.data())[(2 * i) + 1]);
  }
  if (is_scalar) {
    const std::string second = scalar_float_text(imaginary[0], part, false) + "j";
    if (real[0] == 0 && !std::signbit(real[0])) return {second};
    return {fmt::format("({}{}{})", scalar_float_text(real[0], part, false),
                        second.starts_with('-') ? "" : "+", second)};
  }
  Texts texts = float_column(real, part);
  Texts seconds = float_column(imaginary, part, true);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    texts[i] += seconds[i].insert(seconds[i].find_last_not_of(' ') + 1, "j");
  }
  return texts;
}

Texts element_texts(const Tensor& shown, bool is_scalar) {
  Texts texts;
  switch (shown.dtype()) {
    case DType::boolean:
      for (const bool each : shown.values<bool>()) {
        texts.emplace_back(each ? std::string_view(" True").substr(is_scalar ? 1 : 0) : "False");
      }
      return texts;
    case DType::string:
      for (const std::string& each : shown.values<std::string>()) texts.push_back(bytes_text(each));
      return texts;
    case DType::float16:
    case DType::bfloat16:
    case DType::float32:
    case DType::float64: return float_texts(shown, is_scalar);
    case DType::complex64:
    case DType::complex128: return complex_texts(shown, is_scalar);
    case DType::uint64: return integer_texts<std::uint64_t>(shown);
    default: return integer_texts<std::int64_t>(shown);
  }
}

class Layout {
 public:
  explicit Layout(const Tensor& tensor)
      : shape_(tensor.shape()),
        edge_(edge_of(shape_)),
        texts_(element_texts(shown_elements(tensor, edge_), shape_.rank() == 0)) {}

  Texts lines() {
    if (shape_.rank() == 0) return texts_;
    add_axis(0);
    return lines_;
  }

 private:
  void add_axis(int axis) {
    lines_.back() += '[';
    const bool is_last = axis + 1 == shape_.rank();
    const bool is_shortened = shape_[axis] > 2 * edge_;
    const std::int64_t items = is_shortened ? (2 * edge_) + 1 : shape_[axis];
    for (std::int64_t i = 0; i < items; ++i) {
      const bool is_gap = is_shortened && i == edge_;
      if (is_last) {
        add_word(is_gap ? "..." : texts_[next_++], i == 0);
        continue;
      }
      if (i > 0) new_line(axis, shape_.rank() - axis - 2);
      if (is_gap) {
        lines_.back() += "...";
      } else {
        add_axis(axis + 1);
      }
    }
    lines_.back() += ']';
  }

  void add_word(const std::string& word, bool is_first) {
    // Every line leaves room for all the closing brackets.
    const bool fits = lines_.back().size() + 1 + word.size() + shape_.rank() <= line_width;
    if (!is_first && fits) lines_.back() += ' ';
    if (!is_first && !fits) new_line(shape_.rank() - 1, 0);
    lines_.back() += word;
  }

  void new_line(int axis, int empty_lines) {
    lines_.back().erase(lines_.back().find_last_not_of(' ') + 1);
    lines_.resize(lines_.size() + empty_lines);
    lines_.emplace_back(axis + 1, ' ');
  }

  Shape shape_;
  std::int64_t edge_;
  Texts texts_;
  std::size_t next_ = 0;
  Texts lines_{""};
};

}  // namespace

std::vector<std::string> array_lines(const Tensor& tensor) {
  if (tensor.shape().elements() == 0) return {"[]"};
  if (tensor.dtype() == DType::variant || tensor.dtype() == DType::resource) return {};
  return Layout(tensor).lines();
}

}  // namespace troupe::cli::shell
