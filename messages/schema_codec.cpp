#include "messages/schema_codec.hpp"

#include <google/protobuf/stubs/logging.h>

#include <cstring>
#include <limits>

#include "messages/dtypes.hpp"
#include "messages/overloaded.hpp"

namespace troupe {
namespace {

// A few bytes can declare a constant of any size, so that size needs a limit: protobuf's own.
constexpr std::size_t max_constant_bytes = std::numeric_limits<int>::max();

template <class T>
const auto& value_list(const schema::Tensor& encoded) {
  if constexpr (std::is_same_v<T, float>)
    return encoded.floats();
  else if constexpr (std::is_same_v<T, double>)
    return encoded.doubles();
  else if constexpr (std::is_same_v<T, bool>)
    return encoded.bools();
  else if constexpr (std::is_same_v<T, std::int64_t>)
    return encoded.int64s();
  else if constexpr (std::is_same_v<T, std::uint32_t>)
    return encoded.uint32s();
  else if constexpr (std::is_same_v<T, std::uint64_t>)
    return encoded.uint64s();
  else if constexpr (std::is_same_v<T, std::string>)
    return encoded.strings();
  else
    return encoded.ints();
}

template <class T>
void copy_listed(const schema::Tensor& encoded, void* memory, std::int64_t count) {
  const auto& list = value_list<T>(encoded);
  require(list.size() <= count, "a constant of {} elements lists {} values", count, list.size());
  T* values = static_cast<T*>(memory);
  T* rest = std::copy(list.begin(), list.end(), values);
  std::fill(rest, values + count, list.empty() ? T{} : rest[-1]);
}

Attribute decode_attribute(const schema::Attribute& encoded) {
  switch (encoded.value_case()) {
    case schema::Attribute::kText: return encoded.text();
    case schema::Attribute::kInteger: return encoded.integer();
    case schema::Attribute::kReal: return encoded.real();
    case schema::Attribute::kFlag: return encoded.flag();
    case schema::Attribute::kDtype: return static_cast<DType>(encoded.dtype());
    case schema::Attribute::kShape: return decode_partial_shape(encoded.shape());
    case schema::Attribute::kTensor: return decode_tensor(encoded.tensor());
    case schema::Attribute::kFunction: return FunctionName{encoded.function().name()};
    case schema::Attribute::kList: {
      const auto& list = encoded.list();
      if (list.ints().empty() && list.ByteSizeLong() > 0) return {};
      return Ints(list.ints().begin(), list.ints().end());
    }
    default: return {};
  }
}

void encode_dims(std::span<const std::int64_t> dims, schema::Shape& encoded) {
  for (const std::int64_t size : dims) encoded.add_dim()->set_size(size);
}

void encode_attribute(const Attribute& attribute, schema::Attribute& encoded) {
  std::visit(
      Overloaded{
          [](std::monostate) {},
          // A module has a field of its own for these.
          [](const GraphPtr&) {},
          [&](std::int64_t x) { encoded.set_integer(x); },
          [&](float x) { encoded.set_real(x); },
          [&](bool x) { encoded.set_flag(x); },
          [&](const std::string& x) { encoded.set_text(x); },
          [&](DType x) { encoded.set_dtype(static_cast<int>(x)); },
          [&](const Tensor& x) { encode_tensor(x, *encoded.mutable_tensor()); },
          [&](const FunctionName& x) { encoded.mutable_function()->set_name(x.name); },
          [&](const Ints& x) { encoded.mutable_list()->mutable_ints()->Add(x.begin(), x.end()); },
          [&](const PartialShape& x) {
            encoded.mutable_shape()->set_unknown_rank(!x.dims);
            if (x.dims) encode_dims(*x.dims, *encoded.mutable_shape());
          },
      },
      attribute);
}

}  // namespace

PartialShape decode_partial_shape(const schema::Shape& encoded) {
  if (encoded.unknown_rank()) return {};
  Ints dims;
  for (const auto& dim : encoded.dim()) dims.push_back(dim.size());
  return {dims};
}

Shape decode_shape(const schema::Shape& encoded) {
  Shape shape;
  for (const auto& dim : encoded.dim()) shape.push_back(dim.size());
  return shape;
}

TensorType decode_type(const schema::Tensor& encoded) {
  return {static_cast<DType>(encoded.dtype()), decode_shape(encoded.shape())};
}

Tensor decode_tensor(const schema::Tensor& encoded) {
  const TensorType type = decode_type(encoded);
  require(type.byte_size() <= max_constant_bytes, "a constant of {} exceeds 2 GiB",
          to_string(type));
  return Tensor::build(type.dtype, type.shape, [&](void* memory) {
    const std::string& content = encoded.content();
    if (type.dtype == DType::string) {
      if (!content.empty()) fail(Code::unimplemented, "packed string constants are not supported");
      copy_listed<std::string>(encoded, memory, type.shape.elements());
    } else if (content.empty()) {
      visit_arithmetic(type.dtype,
                       [&]<class T>(T) { copy_listed<T>(encoded, memory, type.shape.elements()); });
    } else {
      require(content.size() == type.byte_size(), "a constant of {} holds {} bytes",
              to_string(type), content.size());
      std::memcpy(memory, content.data(), content.size());
    }
  });
}

Attributes decode_attributes(const EncodedAttributes& encoded) {
  Attributes attributes;
  for (const auto& [name, value] : encoded) {
    if (!name.starts_with('_')) attributes.set(name, decode_attribute(value));
  }
  return attributes;
}

void encode_type(const TensorType& type, schema::Tensor& encoded) {
  encoded.set_dtype(static_cast<int>(type.dtype));
  encode_dims({type.shape.begin(), type.shape.end()}, *encoded.mutable_shape());
}

void encode_tensor(const Tensor& tensor, schema::Tensor& encoded) {
  encode_type(type_of(tensor), encoded);
  if (tensor.dtype() == DType::string) {
    for (const std::string& text : tensor.values<std::string>()) encoded.add_strings(text);
  } else {
    encoded.set_content(tensor.data(), tensor.byte_size());
  }
}

void encode_attributes(const Attributes& attributes, EncodedAttributes& encoded) {
  for (const auto& [name, value] : attributes.entries()) encode_attribute(value, encoded[name]);
}

void parse_message(std::string_view bytes, google::protobuf::MessageLite& message,
                   std::string_view what) {
  const google::protobuf::LogSilencer quiet;
  if (bytes.size() > std::numeric_limits<int>::max() ||
      !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail(Code::data_loss, "{} is damaged or cut short", what);
  }
}

}  // namespace troupe
