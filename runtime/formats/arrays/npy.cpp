#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>

#include "devices/common/strided_copy.hpp"
#include "messages/core/quantised_dtypes.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/arrays/arrays.hpp"

namespace troupe {
namespace {

constexpr std::string_view signature = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 65535;
constexpr std::int64_t max_empty_strings = 1 << 20;

struct Element {
  std::string_view code;
  DType dtype;
};

constexpr std::array known_elements{
    Element{"b1", DType::boolean},   Element{"i1", DType::int8},
    Element{"i2", DType::int16},     Element{"i4", DType::int32},
    Element{"i8", DType::int64},     Element{"u1", DType::uint8},
    Element{"u2", DType::uint16},    Element{"u4", DType::uint32},
    Element{"u8", DType::uint64},    Element{"f2", DType::float16},
    Element{"f4", DType::float32},   Element{"f8", DType::float64},
    Element{"c8", DType::complex64}, Element{"c16", DType::complex128},
};

[[noreturn]] void fail_as_damaged() {
  fail(Code::data_loss, "its .npy header is damaged");
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(characters)));
}

/// The header is a Python dict. Returns its text from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t found = header.find(key);
  if (found == std::string_view::npos) fail_as_damaged();
  header.remove_prefix(std::min(header.size(), found + key.size() + 1));
  skip(header, ": ");
  if (header.empty()) fail_as_damaged();
  return header;
}

/// numpy's type descriptor, as in "<f4".
std::string_view descriptor_of(std::string_view header) {
  std::string_view text = value_of(header, "descr");
  // TensorFlow gives numpy a quantised dtype as a structure of one field: [('quint8', '|u1')].
  const std::string_view fields = text.substr(0, text.find(']'));
  if ((fields.starts_with("[('qint") || fields.starts_with("[('quint")) &&
      std::ranges::count(fields, ',') == 1) {
    text = value_of(fields, ",");
  }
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
    copy_elements(stored.dtype(), shape.elements(), stored.data(), {view, 0}, memory, {dense, 0});
  });
}

std::string_view without_padding(std::string_view text) {
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

std::string utf8_of(std::span<const std::uint32_t> characters) {
  namespace conv = boost::locale::conv;
  try {
    return std::string(without_padding(conv::utf_to_utf<char>(
        characters.data(), characters.data() + characters.size(), conv::stop)));
  } catch (const conv::conversion_error&) {
    fail(Code::invalid_argument, "one of its strings is not valid Unicode");
  }
}

/// numpy pads strings with zeros to one width, in bytes for `S` and in UTF-32 for `U`.
Tensor read_strings(InputFile& file, const ElementFormat& format, const Shape& shape) {
  const std::int64_t width = format.width.value();
  // Strings without a width take no room in the file, so its size does not bound their number.
  require(width > 0 || shape.elements() <= max_empty_strings, "it has {} strings of no width",
          shape.elements());
  const bool is_unicode = format.unit == DType::uint32;
  const Tensor padded = file.read({format.unit, {shape.elements(), width}}, format.is_big_endian);
  return Tensor::build(DType::string, shape, [&](void* memory) {
    for (std::int64_t i = 0; i < shape.elements(); ++i) {
      std::string& text = static_cast<std::string*>(memory)[i];
      if (is_unicode) {
        text = utf8_of(padded.values<std::uint32_t>().subspan(i * width, width));
      } else {
        text = without_padding({static_cast<const char*>(padded.data()) + (i * width),
                                static_cast<std::size_t>(width)});
      }
    }
  });
}

ElementFormat format_of(std::string_view descriptor) {
  const bool is_big_endian = descriptor[0] == '>';
  if (descriptor[1] == 'S' || descriptor[1] == 'U') {
    std::int64_t width = 0;
    const auto [end, error] = std::from_chars(descriptor.begin() + 2, descriptor.end(), width);
    if (error != std::errc() || end != descriptor.end()) fail_as_damaged();
    return {descriptor[1] == 'U' ? DType::uint32 : DType::uint8, is_big_endian, width};
  }
  const auto* element = std::ranges::find(known_elements, descriptor.substr(1), &Element::code);
  if (element != known_elements.end()) return {element->dtype, is_big_endian};
  if (descriptor[1] == 'O') {
    fail(Code::unimplemented,
         "its dtype '{}' is pickled Python objects; save array.astype('S') or another plain dtype",
         descriptor);
  }
  fail(Code::unimplemented, "its dtype '{}' is not a number or a string{}", descriptor,
       descriptor.substr(1) == "V2" ? "; save bfloat16 as float32" : "");
}

/// One row of bytes for each string.
Tensor padded_strings(std::span<const std::string> strings) {
  std::int64_t width = 1;
  for (const std::string& text : strings) {
    require(!text.ends_with('\0'),
            "string {} ends in a NUL byte, which numpy's format would take for padding",
            &text - strings.data());
    width = std::max(width, std::ssize(text));
  }
  return Tensor::build(DType::uint8, {std::ssize(strings), width}, [&](void* memory) {
    auto* row = static_cast<char*>(memory);
    for (const std::string& text : strings) {
      std::fill(std::ranges::copy(text, row).out, row + width, '\0');
      row += width;
    }
  });
}

std::string header_of(std::string_view descriptor, const Shape& shape) {
  std::string sizes;
  for (const std::int64_t size : shape) sizes += fmt::format("{}, ", size);
  std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", descriptor, sizes);
  // The elements start on a multiple of 64 bytes.
  const std::size_t preamble = signature.size() + 4;
  dict.resize(Buffer::aligned_size(preamble + dict.size() + 1) - preamble, ' ');
  dict.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() % 256),
                                       static_cast<char>(dict.size() / 256)};
  return std::string(signature) + version_and_length + dict;
}

}  // namespace

bool is_npy(std::string_view magic) {
  return magic == signature.substr(0, magic_bytes);
}

ArrayHeader read_npy_header(InputFile& file) {
  if (file.read(signature.size() - magic_bytes) != signature.substr(magic_bytes)) fail_as_damaged();
  const int version = static_cast<unsigned char>(file.read(2)[0]);
  if (version < 1 || version > 3) fail(Code::unimplemented, ".npy version {} is unknown", version);
  const Tensor length = file.read({version == 1 ? DType::uint16 : DType::uint32, {}}, false);
  const std::uint32_t header_bytes = length.converted(DType::uint32).values<std::uint32_t>()[0];
  if (header_bytes > max_header_bytes) fail_as_damaged();
  const std::string header = file.read(header_bytes);
  return {format_of(descriptor_of(header)), shape_of(header),
          value_of(header, "fortran_order").starts_with("True"),
          static_cast<std::int64_t>(signature.size() + 2 + length.byte_size() + header_bytes)};
}

Tensor read_elements(InputFile& file, const ArrayHeader& header) {
  const ElementFormat& format = header.element;
  const Tensor stored = format.width ? read_strings(file, format, header.shape)
                                     : file.read({format.unit, header.shape}, format.is_big_endian);
  return header.is_column_major ? from_column_major(stored) : stored;
}

NpyBytes::NpyBytes(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) {
    elements = padded_strings(tensor.values<std::string>());
    header = header_of(fmt::format("|S{}", elements.shape()[1]), tensor.shape());
    return;
  }
  elements = tensor.dtype() == DType::bfloat16 ? tensor.converted(DType::float32) : tensor;
  const DType dtype = storage_dtype(elements.dtype());
  const auto* element = std::ranges::find(known_elements, dtype, &Element::dtype);
  if (element == known_elements.end()) fail(Code::unimplemented, "{} cannot be saved", dtype);
  header = header_of(fmt::format("{}{}", size_of(dtype) == 1 ? '|' : '<', element->code),
                     tensor.shape());
}

}  // namespace troupe
