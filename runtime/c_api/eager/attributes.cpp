// The attributes of a TFE_Op.

#include "devices/ops/support/rows.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/tensor.hpp"
#include "runtime/c_api/eager/op.hpp"
#include "runtime/c_api/graph/attribute_kind.hpp"

namespace troupe::c_api {
namespace {

// This is TensorFlow's limit.
constexpr int max_attribute_rank = 254;

template <class T>
bool equals_default(const OpSchema::AttributeSpec& spec, const T& value) {
  // A dtype is not among these, because one that is left out is inferred from the inputs.
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::int64_t> ||
                std::is_same_v<T, std::string> || std::is_same_v<T, Ints>) {
    const T* fallback = spec.default_value ? std::get_if<T>(&*spec.default_value) : nullptr;
    return fallback != nullptr && *fallback == value;
  }
  return false;
}

/// The specification of an op's attribute that now gets its first value, or else null.
const OpSchema::AttributeSpec* claim_attribute(OpCall& call, std::string_view name) {
  const OpSchema::AttributeSpec* spec = call.definition->find_attribute(name);
  if (spec == nullptr || call.find_inferred(name) != nullptr || call.attributes.has(name)) {
    return nullptr;
  }
  const auto position = static_cast<std::size_t>(spec - call.definition->attributes.data());
  if (position >= call.given.size()) return spec;
  if (call.given[position]) return nullptr;
  call.given[position] = true;
  return spec;
}

template <class T>
void store_attribute(const TFE_Op* op, const char* c_name, T value) {
  OpCall& call = non_null(op, "op").call;
  const std::string_view name = &non_null(c_name, "attribute's name");
  if (call.definition != nullptr) {
    const OpSchema::AttributeSpec* spec = claim_attribute(call, name);
    if (spec == nullptr || equals_default(*spec, value)) return;
  } else if (call.attributes.has(name)) {
    return;
  }
  call.attributes.set(std::string(name), std::move(value));
}

/// As in an AttrValue, an empty list is of no particular kind.
template <class T>
  requires(!std::is_same_v<T, std::int64_t>)
void store_attribute(const TFE_Op* op, const char* name, std::vector<T> list) {
  store_attribute(op, name, list.empty() ? Attribute(Ints()) : Attribute(std::move(list)));
}

/// For the setters without a status.
template <class MakeValue>
void store_or_defer(TFE_Op* op, const char* name, const MakeValue& make_value) noexcept {
  try {
    store_attribute(op, name, make_value());
  } catch (...) {
    if (op != nullptr && !op->call.failure) op->call.failure = std::current_exception();
  }
}

template <class T, class Convert>
auto converted_list(T* values, int count, const Convert& convert) {
  std::vector<decltype(convert(*values))> list;
  list.reserve(array_of(values, count, "values").size());
  for (int i = 0; i < count; ++i) list.push_back(convert(values[i]));
  return list;
}

std::string attribute_string(const void* bytes, std::size_t length) {
  return length == 0 ? "" : std::string(&non_null(static_cast<const char*>(bytes), "text"), length);
}

PartialShape attribute_shape(const std::int64_t* dims, int rank) {
  if (rank < 0) return {};
  require(rank <= max_attribute_rank, "a shape cannot have {} dimensions", rank);
  return {converted_list(dims, rank, [](std::int64_t size) { return size; })};
}

FunctionName attribute_function(const TFE_Op* function) {
  const OpCall& call = non_null(function, "function").call;
  if (call.function && call.function->signature().attributes_size() > 0 &&
      !call.attributes.entries().empty()) {
    fail(Code::unimplemented, "function '{}' can have attributes only if it is called directly",
         call.name);
  }
  return {std::string(call.name)};
}

TF_AttrType type_of_attribute(const OpCall& call, const char* c_name, unsigned char* is_list) {
  const std::string_view name = &non_null(c_name, "attribute's name");
  std::string_view type;
  if (call.definition == nullptr) {
    if (name == "executor_type" || name == "config_proto") type = "string";
  } else if (const OpSchema::AttributeSpec* spec = call.definition->find_attribute(name)) {
    type = spec->type;
  }
  const AttributeKind kind = kind_named(type);
  require(kind.type.has_value(), "{} has no attribute '{}' of a known type", call.name, name);
  non_null(is_list, "flag for lists") = kind.is_list ? 1 : 0;
  return *kind.type;
}

}  // namespace
}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

TF_AttrType TFE_OpGetAttrType(TFE_Op* op, const char* name, unsigned char* is_list,
                              TF_Status* status) {
  return report_to(
      status, [&] { return type_of_attribute(non_null(op, "op").call, name, is_list); },
      TF_ATTR_INT);
}

TF_AttrType TFE_OpNameGetAttrType(TFE_Context* context, const char* op_name, const char* name,
                                  unsigned char* is_list, TF_Status* status) {
  const auto type = [&] {
    const OpCall call(non_null(context, "context"), &non_null(op_name, "op's name"));
    return type_of_attribute(call, name, is_list);
  };
  return report_to(status, type, TF_ATTR_INT);
}

void TFE_OpSetAttrString(TFE_Op* op, const char* name, const void* value, size_t length) {
  store_or_defer(op, name, [&] { return attribute_string(value, length); });
}

void TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value) {
  store_or_defer(op, name, [&] { return value; });
}

void TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value) {
  store_or_defer(op, name, [&] { return value; });
}

void TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value) {
  store_or_defer(op, name, [&] { return value != 0; });
}

void TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value) {
  store_or_defer(op, name, [&] { return from_c(value); });
}

void TFE_OpSetAttrShape(TFE_Op* op, const char* name, const int64_t* dims, int rank,
                        TF_Status* status) {
  report_to(status, [&] { store_attribute(op, name, attribute_shape(dims, rank)); });
}

void TFE_OpSetAttrFunction(TFE_Op* op, const char* name, const TFE_Op* function) {
  store_or_defer(op, name, [&] { return attribute_function(function); });
}

void TFE_OpSetAttrFunctionName(TFE_Op* op, const char* name, const char* function, size_t length) {
  store_or_defer(op, name, [&] { return FunctionName{attribute_string(function, length)}; });
}

void TFE_OpSetAttrTensor(TFE_Op* op, const char* name, TF_Tensor* tensor, TF_Status* status) {
  // A compiled op keeps the value, and the program may overwrite its own.
  report_to(status,
            [&] { store_attribute(op, name, TensorBuilder::copy_of(from_c(tensor)).tensor); });
}

void TFE_OpSetAttrStringList(TFE_Op* op, const char* name, const void* const* values,
                             const size_t* lengths, int count) {
  store_or_defer(op, name, [&] {
    array_of(lengths, count, "lengths");
    return converted_list(values, count,
                          [&](const void* value) { return attribute_string(value, *lengths++); });
  });
}

void TFE_OpSetAttrIntList(TFE_Op* op, const char* name, const int64_t* values, int count) {
  store_or_defer(op, name, [&] { return converted_list(values, count, [](auto x) { return x; }); });
}

void TFE_OpSetAttrFloatList(TFE_Op* op, const char* name, const float* values, int count) {
  store_or_defer(op, name, [&] { return converted_list(values, count, [](auto x) { return x; }); });
}

// No op reads a list of flags, so all that matters is that it is no other kind of value.
void TFE_OpSetAttrBoolList(TFE_Op* op, const char* name, const unsigned char* values, int count) {
  store_or_defer(op, name, [&] {
    array_of(values, count, "values");
    return std::monostate();
  });
}

void TFE_OpSetAttrTypeList(TFE_Op* op, const char* name, const TF_DataType* values, int count) {
  store_or_defer(op, name, [&] {
    return converted_list(values, count, [](TF_DataType dtype) { return from_c(dtype); });
  });
}

void TFE_OpSetAttrShapeList(TFE_Op* op, const char* name, const int64_t** dims, const int* ranks,
                            int count, TF_Status* status) {
  report_to(status, [&] {
    array_of(ranks, count, "ranks");
    const auto next_shape = [&](const int64_t* sizes) { return attribute_shape(sizes, *ranks++); };
    store_attribute(op, name, converted_list(dims, count, next_shape));
  });
}

void TFE_OpSetAttrFunctionList(TFE_Op* op, const char* name, const TFE_Op** functions, int count) {
  store_or_defer(op, name, [&] { return converted_list(functions, count, attribute_function); });
}

void TFE_OpSetAttrValueProto(const TFE_Op* op, const char* name, const void* proto, size_t length,
                             TF_Status* status) {
  report_to(status, [&] {
    schema::Attribute encoded;
    parse_argument(proto, length, encoded, "the AttrValue");
    store_attribute(op, name, decode_attribute(encoded));
  });
}
