#include <algorithm>
#include <array>

#include "runtime/formats/arrays/arrays.hpp"

namespace troupe {
namespace {

struct IdxType {
  char code;
  DType dtype;
};

constexpr std::array idx_types{
    IdxType{0x08, DType::uint8}, IdxType{0x09, DType::int8},    IdxType{0x0b, DType::int16},
    IdxType{0x0c, DType::int32}, IdxType{0x0d, DType::float32}, IdxType{0x0e, DType::float64},
};

const IdxType* element_of(std::string_view magic) {
  return std::ranges::find(idx_types, magic[2], &IdxType::code);
}

}  // namespace

// Two zero bytes, the element type and the rank. Then come the sizes and the data, big-endian.
bool is_idx(std::string_view magic) {
  return magic.size() == magic_bytes && magic[0] == 0 && magic[1] == 0 &&
         element_of(magic) != idx_types.end();
}

ArrayHeader read_idx_header(InputFile& file, std::string_view magic) {
  const Tensor sizes = file.read({DType::uint32, {static_cast<unsigned char>(magic[3])}}, true);
  Shape shape;
  for (const std::uint32_t size : sizes.values<std::uint32_t>()) shape.push_back(size);
  return {.element = {element_of(magic)->dtype, true},
          .shape = shape,
          .offset = static_cast<std::int64_t>(magic_bytes + sizes.byte_size())};
}

}  // namespace troupe
