#include <algorithm>

#include "messages/codecs/schema_codec.hpp"
#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/core/tensor.hpp"
#include "runtime/c_api/graph/attribute_kind.hpp"
#include "runtime/c_api/graph/graph.hpp"

using namespace troupe;
using namespace troupe::c_api;

namespace {

/// TensorFlow's getters differ in their code for a missing attribute.
const schema::Attribute& get_attribute(const TF_Operation* oper, const char* name,
                                       Code if_missing = Code::invalid_argument) {
  require(oper != nullptr && name != nullptr, "the operation or the attribute's name is null");
  const schema::Attribute* value = attribute_of(*oper->node, name);
  if (value == nullptr)
    fail(if_missing, "operation '{}' has no attribute '{}'", oper->node->name(), name);
  return *value;
}

const schema::Attribute& get_typed(const TF_Operation* oper, const char* name,
                                   std::string_view type, Code if_missing = Code::not_found) {
  const schema::Attribute& value = get_attribute(oper, name, if_missing);
  require_kind(name, value, type);
  return value;
}

/// A list of another type reads as empty, as in TensorFlow.
const schema::Attribute::List& get_list(const TF_Operation* oper, const char* name) {
  const schema::Attribute& value = get_attribute(oper, name);
  require(value.has_list(), "attribute '{}' is not a list", name);
  return value.list();
}

template <class List>
int fitting(const List& list, int capacity) {
  return std::clamp(capacity, 0, list.size());
}

template <class List, class T>
void copy_list(const List& list, T* values, int capacity) {
  for (int i = 0; i < fitting(list, capacity); ++i) values[i] = static_cast<T>(list[i]);
}

/// Gives the caller either all that `make` returns for the items, or nothing.
template <class List, class T, class Make>
void make_each(const List& list, T** values, int capacity, Make make) {
  std::vector<decltype(make(list[0]))> made;
  for (int i = 0; i < fitting(list, capacity); ++i) made.push_back(make(list[i]));
  for (auto& each : made) *values++ = each.release();
}

int rank_in(const schema::Shape& shape) {
  return shape.unknown_rank() ? -1 : shape.dim_size();
}

void copy_dims(const schema::Shape& shape, std::int64_t* dims, int capacity) {
  for (int i = 0; i < std::min(rank_in(shape), capacity); ++i) dims[i] = shape.dim(i).size();
}

std::int64_t total_size(const schema::Attribute& value, const AttributeKind& kind) {
  if (kind.type != TF_ATTR_STRING && kind.type != TF_ATTR_SHAPE) return -1;
  if (!kind.is_list) return value.has_shape() ? rank_in(value.shape()) : std::ssize(value.text());
  std::int64_t total = 0;
  for (const std::string& text : value.list().strings()) total += std::ssize(text);
  for (const schema::Shape& shape : value.list().shapes()) total += std::max(rank_in(shape), 0);
  return total;
}

/// Sorted by name, since a map has no order of its own. Null if there are not so many.
const std::string* attribute_name(const TF_Operation& oper, int index) {
  std::vector<const std::string*> names;
  for (const auto& [name, value] : oper.node->attributes()) names.push_back(&name);
  std::ranges::sort(names, [](const auto* a, const auto* b) { return *a < *b; });
  return index >= 0 && index < std::ssize(names) ? names[index] : nullptr;
}

}  // namespace

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* oper, const char* name,
                                            TF_Status* status) {
  return report_to(status, [&] {
    const schema::Attribute& value = get_attribute(oper, name);
    const AttributeKind kind = kind_of(value);
    require(kind.type || kind.is_list, "attribute '{}' has no value", name);
    std::optional type = kind.type;
    for (const OpSchema::AttributeSpec& spec : oper->signature->attributes) {
      if (!type && spec.name == name) type = kind_named(spec.type).type;
    }
    return TF_AttrMetadata{static_cast<unsigned char>(kind.is_list),
                           kind.is_list ? kind.list_size : -1, type.value_or(TF_ATTR_STRING),
                           total_size(value, kind)};
  });
}

int TF_OperationGetNumAttrs(TF_Operation* oper) {
  return oper->node->attributes_size();
}

int TF_OperationGetAttrNameLength(TF_Operation* oper, int index) {
  const std::string* name = report_to(nullptr, [&] { return attribute_name(*oper, index); });
  return name != nullptr ? static_cast<int>(name->size()) : -1;
}

void TF_OperationGetAttrName(TF_Operation* oper, int index, char* name, TF_Status* status) {
  report_to(status, [&] {
    const std::string* found = attribute_name(*oper, index);
    if (found == nullptr)
      fail(Code::out_of_range, "operation '{}' has no attribute {}", oper->node->name(), index);
    std::ranges::copy(*found, name);
  });
}

void TF_OperationGetAttrString(TF_Operation* oper, const char* name, void* value, size_t capacity,
                               TF_Status* status) {
  report_to(status, [&] {
    get_typed(oper, name, "string", Code::invalid_argument)
        .text()
        .copy(static_cast<char*>(value), capacity);
  });
}

void TF_OperationGetAttrStringList(TF_Operation* oper, const char* name, void** values,
                                   size_t* lengths, int capacity, void* storage,
                                   size_t storage_size, TF_Status* status) {
  report_to(status, [&] {
    const auto& strings = get_list(oper, name).strings();
    std::span rest(static_cast<char*>(storage), storage_size);
    for (int i = 0; i < fitting(strings, capacity); ++i) {
      values[i] = rest.data();
      lengths[i] = strings[i].size();
      require(lengths[i] <= rest.size(), "the strings of '{}' exceed {} bytes", name, storage_size);
      rest = rest.subspan(strings[i].copy(rest.data(), rest.size()));
    }
  });
}

void TF_OperationGetAttrInt(TF_Operation* oper, const char* name, int64_t* value,
                            TF_Status* status) {
  report_to(status, [&] { *value = get_typed(oper, name, "int").integer(); });
}

void TF_OperationGetAttrIntList(TF_Operation* oper, const char* name, int64_t* values, int capacity,
                                TF_Status* status) {
  report_to(status, [&] { copy_list(get_list(oper, name).ints(), values, capacity); });
}

void TF_OperationGetAttrFloat(TF_Operation* oper, const char* name, float* value,
                              TF_Status* status) {
  report_to(status, [&] { *value = get_typed(oper, name, "float").real(); });
}

void TF_OperationGetAttrFloatList(TF_Operation* oper, const char* name, float* values, int capacity,
                                  TF_Status* status) {
  report_to(status, [&] { copy_list(get_list(oper, name).floats(), values, capacity); });
}

void TF_OperationGetAttrBool(TF_Operation* oper, const char* name, unsigned char* value,
                             TF_Status* status) {
  report_to(status, [&] { *value = get_typed(oper, name, "bool").flag() ? 1 : 0; });
}

void TF_OperationGetAttrBoolList(TF_Operation* oper, const char* name, unsigned char* values,
                                 int capacity, TF_Status* status) {
  report_to(status, [&] { copy_list(get_list(oper, name).flags(), values, capacity); });
}

void TF_OperationGetAttrType(TF_Operation* oper, const char* name, TF_DataType* value,
                             TF_Status* status) {
  report_to(status,
            [&] { *value = static_cast<TF_DataType>(get_typed(oper, name, "type").dtype()); });
}

void TF_OperationGetAttrTypeList(TF_Operation* oper, const char* name, TF_DataType* values,
                                 int capacity, TF_Status* status) {
  report_to(status, [&] { copy_list(get_list(oper, name).dtypes(), values, capacity); });
}

void TF_OperationGetAttrShape(TF_Operation* oper, const char* name, int64_t* dims, int capacity,
                              TF_Status* status) {
  report_to(status, [&] { copy_dims(get_typed(oper, name, "shape").shape(), dims, capacity); });
}

void TF_OperationGetAttrShapeList(TF_Operation* oper, const char* name, int64_t** dims, int* ranks,
                                  int capacity, int64_t* storage, int storage_size,
                                  TF_Status* status) {
  report_to(status, [&] {
    const auto& shapes = get_typed(oper, name, "list(shape)").list().shapes();
    int used = 0;
    for (int i = 0; i < fitting(shapes, capacity); ++i) {
      ranks[i] = rank_in(shapes[i]);
      dims[i] = storage + used;
      if (ranks[i] <= 0) continue;
      used += ranks[i];
      require(used <= storage_size, "the shapes of '{}' exceed {} dimensions", name, storage_size);
      copy_dims(shapes[i], dims[i], ranks[i]);
    }
  });
}

void TF_OperationGetAttrTensorShapeProto(TF_Operation* oper, const char* name, TF_Buffer* value,
                                         TF_Status* status) {
  report_to(status, [&] {
    fill_buffer(get_typed(oper, name, "shape", Code::invalid_argument).shape(), value);
  });
}

void TF_OperationGetAttrTensorShapeProtoList(TF_Operation* oper, const char* name,
                                             TF_Buffer** values, int capacity, TF_Status* status) {
  report_to(status, [&] {
    make_each(get_list(oper, name).shapes(), values, capacity, [](const schema::Shape& shape) {
      std::unique_ptr<TF_Buffer, void (*)(TF_Buffer*)> buffer(TF_NewBuffer(), TF_DeleteBuffer);
      fill_buffer(shape, buffer.get());
      return buffer;
    });
  });
}

void TF_OperationGetAttrTensor(TF_Operation* oper, const char* name, TF_Tensor** value,
                               TF_Status* status) {
  *value = report_to(status, [&] {
    return to_c(decode_tensor(get_typed(oper, name, "tensor").tensor())).release();
  });
}

void TF_OperationGetAttrTensorList(TF_Operation* oper, const char* name, TF_Tensor** values,
                                   int capacity, TF_Status* status) {
  report_to(status, [&] {
    make_each(get_typed(oper, name, "list(tensor)").list().tensors(), values, capacity,
              [](const schema::Tensor& tensor) { return to_c(decode_tensor(tensor)); });
  });
}

void TF_OperationGetAttrValueProto(TF_Operation* oper, const char* name, TF_Buffer* value,
                                   TF_Status* status) {
  report_to(status, [&] { fill_buffer(get_attribute(oper, name), value); });
}
