#include "messages/codecs/schema_codec.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/logging.h>

#include <cstring>
#include <limits>

#include "messages/codecs/varint.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/core/memory_budget.hpp"
#include "messages/core/quantised_dtypes.hpp"
#include "messages/support/overloaded.hpp"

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
  else
    return encoded.ints();
}

/// Each element takes `parts` values of the list.
template <class T, class List>
int copy_listed(const List& list, void* memory, std::int64_t count, int parts = 1) {
  require(list.size() <= count * parts && list.size() % parts == 0,
          "a constant of {} elements lists {} values", count, list.size());
  T* values = static_cast<T*>(memory);
  for (T* rest = std::copy(list.begin(), list.end(), values); rest != values + (count * parts);
       ++rest) {
    *rest = list.empty() ? T{} : rest[-parts];
  }
  return list.size();
}

/// Returns how many values the dtype's own list has.
int copy_own_list(const schema::Tensor& encoded, const TensorType& type, void* memory) {
  const std::int64_t count = type.shape.elements();
  switch (type.dtype) {
    case DType::string: return copy_listed<std::string>(encoded.strings(), memory, count);
    case DType::float16:
    case DType::bfloat16: return copy_listed<std::uint16_t>(encoded.halves(), memory, count);
    case DType::complex64: return copy_listed<float>(encoded.complex64s(), memory, count, 2);
    case DType::complex128: return copy_listed<double>(encoded.complex128s(), memory, count, 2);
    default:
      return visit_arithmetic(storage_dtype(type.dtype), [&]<class T>(T) {
        return copy_listed<T>(value_list<T>(encoded), memory, count);
      });
  }
}

void decode_listed(const schema::Tensor& encoded, const TensorType& type, void* memory) {
  if (copy_own_list(encoded, type, memory) > 0) return;
  const int listed = encoded.floats_size() + encoded.doubles_size() + encoded.ints_size() +
                     encoded.int64s_size() + encoded.uint32s_size() + encoded.uint64s_size() +
                     encoded.bools_size() + encoded.strings_size() + encoded.halves_size() +
                     encoded.complex64s_size() + encoded.complex128s_size();
  require(listed == 0, "a constant of {} lists its values in the field of another dtype",
          type.dtype);
}

/// `content` holds all the strings' lengths, and then all their bytes.
void unpack_strings(std::string_view content, std::span<std::string> strings) {
  std::vector<std::uint32_t> lengths;
  while (lengths.size() < strings.size()) {
    const std::optional<std::uint32_t> length = take_varint(content);
    require(length.has_value(), "a constant of {} strings is cut short", strings.size());
    lengths.push_back(*length);
  }
  for (std::size_t i = 0; i < strings.size(); ++i) {
    require(lengths[i] <= content.size(), "a constant of {} strings is cut short", strings.size());
    strings[i] = content.substr(0, lengths[i]);
    content.remove_prefix(lengths[i]);
  }
}

template <class T, class List, class Decode>
std::vector<T> decode_each(const List& list, Decode decode) {
  std::vector<T> values;
  for (const auto& value : list) values.push_back(decode(value));
  return values;
}

Attribute decode_list(const schema::Attribute::List& list) {
  if (!list.floats().empty()) return std::vector(list.floats().begin(), list.floats().end());
  if (!list.strings().empty()) return std::vector(list.strings().begin(), list.strings().end());
  if (!list.shapes().empty()) return decode_each<PartialShape>(list.shapes(), decode_partial_shape);
  if (!list.dtypes().empty()) {
    return decode_each<DType>(list.dtypes(), [](int dtype) { return static_cast<DType>(dtype); });
  }
  if (!list.functions().empty()) {
    return decode_each<FunctionName>(
        list.functions(), [](const auto& function) { return FunctionName{function.name()}; });
  }
  if (list.ints().empty() && list.ByteSizeLong() > 0) return {};
  return Ints(list.ints().begin(), list.ints().end());
}

void encode_dims(std::span<const std::int64_t> dims, schema::Shape& encoded) {
  for (const std::int64_t size : dims) encoded.add_dim()->set_size(size);
}

void encode_partial_shape(const PartialShape& shape, schema::Shape& encoded) {
  encoded.set_unknown_rank(!shape.dims);
  if (shape.dims) encode_dims(*shape.dims, encoded);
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

std::size_t repeated_string_bytes(const schema::Tensor& encoded) {
  const TensorType type = decode_type(encoded);
  const std::int64_t repeats = type.shape.elements() - encoded.strings_size();
  if (type.dtype != DType::string || encoded.strings().empty() || repeats <= 0) return 0;
  const std::size_t length = encoded.strings().rbegin()->size();
  return length > SIZE_MAX / repeats ? SIZE_MAX : length * repeats;
}

Tensor decode_tensor(const schema::Tensor& encoded) {
  const TensorType type = decode_type(encoded);
  const std::size_t repeated = repeated_string_bytes(encoded);
  require(std::max(type.byte_size(), repeated) <= max_constant_bytes,
          "a constant of {} exceeds 2 GiB", to_string(type));
  // Strings are charged once they are written, which is too late for one that is repeated.
  MemoryBudget::charge(repeated);
  return Tensor::build(type.dtype, type.shape, [&](void* memory) {
    const std::string& content = encoded.content();
    if (content.empty()) {
      decode_listed(encoded, type, memory);
    } else if (type.dtype == DType::string) {
      unpack_strings(content,
                     {static_cast<std::string*>(memory), std::size_t(type.shape.elements())});
    } else {
      require(content.size() == type.byte_size(), "a constant of {} holds {} bytes",
              to_string(type), content.size());
      std::memcpy(memory, content.data(), content.size());
    }
  });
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
    case schema::Attribute::kList: return decode_list(encoded.list());
    default: return {};
  }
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

void encode_attribute(const Attribute& attribute, schema::Attribute& encoded) {
  std::visit(
      Overloaded{
          [](std::monostate) {},
          // Graphs are encoded separately, in Module.Node.bodies.
          [](const GraphPtr&) {},
          [&](std::int64_t x) { encoded.set_integer(x); },
          [&](float x) { encoded.set_real(x); },
          [&](bool x) { encoded.set_flag(x); },
          [&](const std::string& x) { encoded.set_text(x); },
          [&](DType x) { encoded.set_dtype(static_cast<int>(x)); },
          [&](const Tensor& x) { encode_tensor(x, *encoded.mutable_tensor()); },
          [&](const FunctionName& x) { encoded.mutable_function()->set_name(x.name); },
          [&](const Ints& x) { encoded.mutable_list()->mutable_ints()->Add(x.begin(), x.end()); },
          [&](const PartialShape& x) { encode_partial_shape(x, *encoded.mutable_shape()); },
          [&](const std::vector<float>& x) {
            encoded.mutable_list()->mutable_floats()->Add(x.begin(), x.end());
          },
          [&](const std::vector<std::string>& x) {
            encoded.mutable_list()->mutable_strings()->Add(x.begin(), x.end());
          },
          [&](const std::vector<DType>& x) {
            auto& list = *encoded.mutable_list();
            for (const DType dtype : x) list.add_dtypes(static_cast<int>(dtype));
          },
          [&](const std::vector<PartialShape>& x) {
            auto& list = *encoded.mutable_list();
            for (const PartialShape& shape : x) encode_partial_shape(shape, *list.add_shapes());
          },
          [&](const std::vector<FunctionName>& x) {
            auto& list = *encoded.mutable_list();
            for (const FunctionName& function : x) list.add_functions()->set_name(function.name);
          },
      },
      attribute);
}

void encode_attributes(const Attributes& attributes, EncodedAttributes& encoded) {
  for (const auto& [name, value] : attributes.entries()) encode_attribute(value, encoded[name]);
}

const schema::Attribute* attribute_of(const schema::Node& node, const std::string& name) {
  const auto found = node.attributes().find(name);
  return found != node.attributes().end() ? &found->second : nullptr;
}

std::string canonical_bytes(const google::protobuf::MessageLite& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream output(&stream);
    output.SetSerializationDeterministic(true);
    require(message.SerializeToCodedStream(&output), "a protocol buffer cannot exceed 2 GiB");
  }
  return bytes;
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
