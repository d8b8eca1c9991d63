#include "messages/codecs/schema_codec.hpp"
#include "runtime/c_api/building/description.hpp"
#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/tensor.hpp"

using namespace troupe;
using namespace troupe::c_api;

namespace {

void keep_attribute(TF_OperationDescription* description, const char* name,
                    schema::Attribute value) {
  describe(description, [&] {
    require(name != nullptr, "an attribute's name is null");
    if (std::string_view(name) == colocation_attribute && value.has_list()) {
      description->colocation = {value.list().strings().begin(), value.list().strings().end()};
    } else {
      set_attribute_once(description->node, name, std::move(value));
    }
  });
}

/// `fill` writes the value. What it throws is for TF_FinishOperation to report.
template <class Fill>
void set_attribute(TF_OperationDescription* description, const char* name, Fill fill) {
  schema::Attribute value;
  describe(description, [&] { fill(value); });
  keep_attribute(description, name, std::move(value));
}

/// What `fill` throws goes to `status`, and leaves the description as it was.
template <class Fill>
void set_attribute(TF_OperationDescription* description, const char* name, TF_Status* status,
                   Fill fill) {
  report_to(status, [&] {
    schema::Attribute value;
    fill(value);
    keep_attribute(description, name, std::move(value));
  });
}

template <class T, class List>
void append_values(const T* values, int count, List& list) {
  for (const T value : array_of(values, count, "values")) {
    list.Add(static_cast<typename List::value_type>(value));
  }
}

std::string bytes_at(const void* bytes, std::size_t length) {
  require(bytes != nullptr || length == 0, "an attribute's string is null");
  return length > 0 ? std::string(static_cast<const char*>(bytes), length) : "";
}

void write_shape(const std::int64_t* dims, int rank, schema::Shape& shape) {
  if (rank < 0) return shape.set_unknown_rank(true);
  for (const std::int64_t size : array_of(dims, rank, "dimensions")) {
    shape.add_dim()->set_size(std::max<std::int64_t>(size, -1));
  }
}

}  // namespace

void TF_SetAttrString(TF_OperationDescription* description, const char* name, const void* value,
                      size_t length) {
  set_attribute(description, name,
                [&](auto& attribute) { attribute.set_text(bytes_at(value, length)); });
}

void TF_SetAttrStringList(TF_OperationDescription* description, const char* name,
                          const void* const* values, const size_t* lengths, int count) {
  set_attribute(description, name, [&](auto& attribute) {
    auto& list = *attribute.mutable_list();
    const std::span strings = array_of(values, count, "strings");
    for (const std::size_t length : array_of(lengths, count, "lengths")) {
      list.add_strings(bytes_at(strings[list.strings_size()], length));
    }
  });
}

void TF_SetAttrInt(TF_OperationDescription* description, const char* name, int64_t value) {
  set_attribute(description, name, [&](auto& attribute) { attribute.set_integer(value); });
}

void TF_SetAttrIntList(TF_OperationDescription* description, const char* name,
                       const int64_t* values, int count) {
  set_attribute(description, name, [&](auto& attribute) {
    append_values(values, count, *attribute.mutable_list()->mutable_ints());
  });
}

void TF_SetAttrFloat(TF_OperationDescription* description, const char* name, float value) {
  set_attribute(description, name, [&](auto& attribute) { attribute.set_real(value); });
}

void TF_SetAttrFloatList(TF_OperationDescription* description, const char* name,
                         const float* values, int count) {
  set_attribute(description, name, [&](auto& attribute) {
    append_values(values, count, *attribute.mutable_list()->mutable_floats());
  });
}

void TF_SetAttrBool(TF_OperationDescription* description, const char* name, unsigned char value) {
  set_attribute(description, name, [&](auto& attribute) { attribute.set_flag(value != 0); });
}

void TF_SetAttrBoolList(TF_OperationDescription* description, const char* name,
                        const unsigned char* values, int count) {
  set_attribute(description, name, [&](auto& attribute) {
    append_values(values, count, *attribute.mutable_list()->mutable_flags());
  });
}

void TF_SetAttrType(TF_OperationDescription* description, const char* name, TF_DataType value) {
  set_attribute(description, name, [&](auto& attribute) { attribute.set_dtype(value); });
}

void TF_SetAttrTypeList(TF_OperationDescription* description, const char* name,
                        const TF_DataType* values, int count) {
  set_attribute(description, name, [&](auto& attribute) {
    append_values(values, count, *attribute.mutable_list()->mutable_dtypes());
  });
}

void TF_SetAttrPlaceholder(TF_OperationDescription* description, const char* name,
                           const char* placeholder) {
  set_attribute(description, name, [&](auto& attribute) {
    require(placeholder != nullptr, "an attribute's placeholder is null");
    attribute.set_placeholder(placeholder);
  });
}

void TF_SetAttrFuncName(TF_OperationDescription* description, const char* name, const char* value,
                        size_t length) {
  set_attribute(description, name, [&](auto& attribute) {
    attribute.mutable_function()->set_name(bytes_at(value, length));
  });
}

void TF_SetAttrShape(TF_OperationDescription* description, const char* name, const int64_t* dims,
                     int rank) {
  set_attribute(description, name,
                [&](auto& attribute) { write_shape(dims, rank, *attribute.mutable_shape()); });
}

void TF_SetAttrShapeList(TF_OperationDescription* description, const char* name,
                         const int64_t* const* dims, const int* ranks, int count) {
  set_attribute(description, name, [&](auto& attribute) {
    auto& list = *attribute.mutable_list();
    for (const int rank : array_of(ranks, count, "ranks")) {
      const std::int64_t* sizes = rank > 0 && dims != nullptr ? dims[list.shapes_size()] : nullptr;
      write_shape(sizes, rank, *list.add_shapes());
    }
  });
}

void TF_SetAttrTensorShapeProto(TF_OperationDescription* description, const char* name,
                                const void* proto, size_t length, TF_Status* status) {
  set_attribute(description, name, status, [&](auto& attribute) {
    parse_argument(proto, length, *attribute.mutable_shape(), "the TensorShapeProto");
  });
}

void TF_SetAttrTensorShapeProtoList(TF_OperationDescription* description, const char* name,
                                    const void* const* protos, const size_t* lengths, int count,
                                    TF_Status* status) {
  set_attribute(description, name, status, [&](auto& attribute) {
    auto& list = *attribute.mutable_list();
    const std::span shapes = array_of(protos, count, "shapes");
    for (const std::size_t length : array_of(lengths, count, "lengths")) {
      const void* proto = shapes[list.shapes_size()];
      parse_argument(proto, length, *list.add_shapes(), "a TensorShapeProto");
    }
  });
}

void TF_SetAttrTensor(TF_OperationDescription* description, const char* name, TF_Tensor* value,
                      TF_Status* status) {
  set_attribute(description, name, status, [&](auto& attribute) {
    encode_tensor(from_c(value), *attribute.mutable_tensor());
  });
}

void TF_SetAttrTensorList(TF_OperationDescription* description, const char* name,
                          TF_Tensor* const* values, int count, TF_Status* status) {
  set_attribute(description, name, status, [&](auto& attribute) {
    auto& list = *attribute.mutable_list();
    for (const TF_Tensor* value : array_of(values, count, "tensors")) {
      encode_tensor(from_c(value), *list.add_tensors());
    }
  });
}

void TF_SetAttrValueProto(TF_OperationDescription* description, const char* name, const void* proto,
                          size_t length, TF_Status* status) {
  set_attribute(description, name, status, [&](auto& attribute) {
    parse_argument(proto, length, attribute, "the AttrValue");
    require(name == nullptr || std::string_view(name) != colocation_attribute ||
                attribute.has_list() || attribute.value_case() == schema::Attribute::VALUE_NOT_SET,
            "attribute '{}' must be a list", colocation_attribute);
  });
}
