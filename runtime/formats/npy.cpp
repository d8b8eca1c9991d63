#include <algorithm>
#include <array>
#include <charconv>

#include "devices/cpu/cursor.hpp"
#include "messages/fail.hpp"
#include "runtime/formats/arrays.hpp"

namespace troupe {
namespace {

constexpr std::string_view signature = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 65535;

struct Element {
  std::string_view code;
  DType dtype;
};

constexpr std::array elements{
    Element{"b1", DType::boolean}, Element{"i1", DType::int8},    Element{"i2", DType::int16},
    Element{"i4", DType::int32},   Element{"i8", DType::int64},   Element{"u1", DType::uint8},
    Element{"u2", DType::uint16},  Element{"u4", DType::uint32},  Element{"u8", DType::uint64},
    Element{"f2", DType::float16}, Element{"f4", DType::float32}, Element{"f8", DType::float64},
};

[[noreturn]] void fail_as_damaged() {
  fail(Code::data_loss, "its .npy header is damaged");
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(characters)));
}

/// The header is a Python dict. This is its text from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t found = header.find(key);
  if (found == std::string_view::npos) fail_as_damaged();
  header.remove_prefix(std::min(header.size(), found + key.size() + 1));
  skip(header, ": ");
  if (header.empty()) fail_as_damaged();
  return header;
}

/// As in "<f4".
std::string_view descriptor_of(std::string_view header) {
  const std::string_view text = value_of(header, "descr");
  if (text[0] == '[') fail(Code::unimplemented, "structured arrays are not supported");
  const std::size_t end = text.find(text[0], 1);
  if (end == std::string_view::npos || end < 3) fail_as_damaged();
  return text.substr(1, end - 1);
}

Shape shape_of(std::string_view header) {
  std::string_view text = value_of(header, "shape");
  Shape shape;
  // Python 2 wrote an L after each size.
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {
    std::int64_t size = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
    if (error != std::errc()) fail_as_damaged();
    shape.push_back(size);
    text = {end, text.end()};
  }
  return shape;
}

Tensor from_column_major(const Tensor& stored) {
  const Shape& shape = stored.shape();
  if (shape.elements() == 0) return stored;
  StridedView view;
  for (int i = 0; i < shape.rank(); ++i) view.push_back(shape[i], shape.elements(0, i));
  const StridedView dense = whole(shape);
  return Tensor::build(stored.dtype(), shape, [&](void* memory) {
    cpu::copy_elements(stored.dtype(), shape.elements(), stored.data(), {view, 0}, memory,
                       {dense, 0});
  });
}

}  // namespace

bool is_npy(std::string_view magic) {
  return magic == signature.substr(0, magic_bytes);
}

Tensor read_npy(InputFile& file) {
  if (file.read(signature.size() - magic_bytes) != signature.substr(magic_bytes)) fail_as_damaged();
  const int version = static_cast<unsigned char>(file.read(2)[0]);
  if (version < 1 || version > 3) fail(Code::unimplemented, ".npy version {} is unknown", version);
  const Tensor length = file.read({version == 1 ? DType::uint16 : DType::uint32, {}}, false);
  const std::uint32_t header_bytes = length.converted(DType::uint32).values<std::uint32_t>()[0];
  if (header_bytes > max_header_bytes) fail_as_damaged();
  const std::string header = file.read(header_bytes);

  const std::string_view descriptor = descriptor_of(header);
  const auto* element = std::ranges::find(elements, descriptor.substr(1), &Element::code);
  if (element == elements.end()) {
    fail(Code::unimplemented, "its dtype '{}' is not bool, integer or float", descriptor);
  }
  const Tensor stored = file.read({element->dtype, shape_of(header)}, descriptor[0] == '>');
  return value_of(header, "fortran_order").starts_with("True") ? from_column_major(stored) : stored;
}

std::string npy_header(const TensorType& type) {
  const auto* element = std::ranges::find(elements, type.dtype, &Element::dtype);
  if (element == elements.end()) fail(Code::unimplemented, "{} cannot be saved", type.dtype);
  std::string sizes;
  for (const std::int64_t size : type.shape) sizes += fmt::format("{}, ", size);
  std::string dict = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                 size_of(type.dtype) == 1 ? '|' : '<', element->code, sizes);
  // The elements start on a multiple of 64 bytes.
  const std::size_t preamble = signature.size() + 4;
  dict.resize(Buffer::aligned_size(preamble + dict.size() + 1) - preamble, ' ');
  dict.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() % 256),
                                       static_cast<char>(dict.size() / 256)};
  return std::string(signature) + version_and_length + dict;
}

}  // namespace troupe
