#include "runtime/c_api/graph/signature.hpp"

#include <algorithm>

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/graph/attribute_kind.hpp"
#include "runtime/formats/graphdef/graphdef_index.hpp"

namespace troupe::c_api {
namespace {

constexpr int reference_offset = 100;
constexpr std::size_t max_argument_length = 1 << 20;

std::string dtype_text(TF_DataType dtype) {
  return (dtype > reference_offset ? "a reference to " : "") + to_string(base_dtype(dtype));
}

const schema::Attribute& required_attribute(const schema::Node& node, const std::string& name,
                                            std::string_view type) {
  const schema::Attribute* value = attribute_of(node, name);
  require(value != nullptr, "{} needs the attribute '{}'", node.op(), name);
  require_kind(name, *value, type);
  return *value;
}

bool has_own_dtypes(const OpSchema::ArgumentSpec& argument) {
  return argument.is_list() && argument.length_attribute == argument.type_attribute;
}

void set_default(const OpSchema::AttributeSpec& spec, schema::Node& node) {
  encode_attributes({{spec.name, *spec.default_value}}, *node.mutable_attributes());
}

/// Where TensorFlow has a default for a list's length and the schema has none, that default is 0.
void set_default_length(const OpSchema& signature, const OpSchema::ArgumentSpec& list,
                        schema::Node& node) {
  for (const OpSchema::AttributeSpec& spec : signature.attributes) {
    if (spec.name == list.length_attribute && spec.default_value) return set_default(spec, node);
  }
  schema::Attribute& length = (*node.mutable_attributes())[list.length_attribute];
  has_own_dtypes(list) ? length.mutable_list()->Clear() : length.set_integer(0);
}

/// Sets the attributes that hold the inputs' dtypes and lengths. A GraphDef leaves them out where
/// TensorFlow has defaults for them, which Troupe's schemas do not record.
void imply_attributes(const TF_Operation& operation, schema::Node& node) {
  auto& attributes = *node.mutable_attributes();
  std::size_t position = 0;
  for (const OpSchema::ArgumentSpec& input : operation.signature->inputs) {
    if (input.is_list() && !attributes.contains(input.length_attribute)) {
      set_default_length(*operation.signature, input, node);
    }
    const int length = argument_length(input, node);
    if (length > 0 && position < operation.inputs.size() && !input.type_attribute.empty() &&
        !attributes.contains(input.type_attribute) && operation.inputs[position].oper != nullptr) {
      const DType dtype = base_dtype(TF_OperationOutputType(operation.inputs[position]));
      attributes[input.type_attribute].set_dtype(static_cast<int>(dtype));
    }
    position += length;
  }
  require(position == operation.inputs.size(), "{} takes {} inputs here, not {}", node.op(),
          position, operation.inputs.size());
}

void check_attribute(const OpSchema::AttributeSpec& spec, const schema::Attribute& value) {
  if (value.value_case() == schema::Attribute::kPlaceholder) return;
  require_kind(spec.name, value, spec.type);
  const auto require_dtype = [&](int dtype) {
    require(dtype >= TF_FLOAT && dtype <= TF_UINT4, "attribute '{}' cannot be the dtype {}",
            spec.name, dtype);
  };
  if (value.value_case() == schema::Attribute::kDtype) require_dtype(value.dtype());
  std::ranges::for_each(value.list().dtypes(), require_dtype);
}

void complete_attributes(const OpSchema& signature, schema::Node& node) {
  for (const OpSchema::AttributeSpec& spec : signature.attributes) {
    if (const schema::Attribute* value = attribute_of(node, spec.name)) {
      check_attribute(spec, *value);
    } else if (spec.default_value) {
      set_default(spec, node);
    } else {
      // The dtype of an empty list of inputs does not matter.
      require(std::ranges::count(signature.inputs, spec.name,
                                 &OpSchema::ArgumentSpec::type_attribute) > 0,
              "{} needs the attribute '{}'", node.op(), spec.name);
    }
  }
}

int item_dtype(const OpSchema::ArgumentSpec& argument, int item, const schema::Node& node) {
  const std::string& name = argument.type_attribute;
  if (has_own_dtypes(argument)) return node.attributes().at(name).list().dtypes(item);
  if (!name.empty()) return required_attribute(node, name, "type").dtype();
  // Troupe's schemas call the handle of this generation of tensor arrays a resource.
  const bool is_named_by_string = argument.dtype == DType::resource &&
                                  node.op().starts_with("TensorArray") && node.op().ends_with("V2");
  return static_cast<int>(is_named_by_string ? DType::string : argument.dtype);
}

std::vector<TF_DataType> dtypes_of(const std::vector<OpSchema::ArgumentSpec>& arguments,
                                   const schema::Node& node) {
  std::vector<TF_DataType> dtypes;
  dtypes.reserve(arguments.size());
  for (const OpSchema::ArgumentSpec& argument : arguments) {
    const int length = argument_length(argument, node);
    for (int item = 0; item < length; ++item) {
      const int dtype = item_dtype(argument, item, node);
      require(dtype > 0 && dtype < reference_offset, "'{}' cannot have the dtype {}", argument.name,
              dtype);
      dtypes.push_back(
          static_cast<TF_DataType>(dtype + (argument.is_reference ? reference_offset : 0)));
    }
  }
  return dtypes;
}

}  // namespace

int argument_length(const OpSchema::ArgumentSpec& argument, const schema::Node& node) {
  if (!argument.is_list()) return 1;
  const std::string& name = argument.length_attribute;
  const std::int64_t length =
      has_own_dtypes(argument) ? required_attribute(node, name, "list(type)").list().dtypes_size()
                               : required_attribute(node, name, "int").integer();
  require(length >= 0 && std::cmp_less_equal(length, max_argument_length),
          "attribute '{}' cannot give a list the length {}", name, length);
  return static_cast<int>(length);
}

void apply_signature(TF_Operation& operation, schema::Node& node) {
  const OpSchema& signature = *operation.signature;
  imply_attributes(operation, node);
  complete_attributes(signature, node);
  operation.output_types = dtypes_of(signature.outputs, node);
  operation.input_types = dtypes_of(signature.inputs, node);
  for (std::size_t position = 0; position < operation.inputs.size(); ++position) {
    if (operation.inputs[position].oper != nullptr) check_input(operation, position);
  }
}

void check_input(const TF_Operation& operation, std::size_t position) {
  const TF_DataType declared = operation.input_types[position];
  const TF_DataType actual = TF_OperationOutputType(operation.inputs[position]);
  if (actual == declared || actual == declared + reference_offset) return;
  fail(Code::invalid_argument, "input {} of {} must be {}, but '{}' is {}", position,
       operation.node->op(), dtype_text(declared), input_name(operation.inputs[position]),
       dtype_text(actual));
}

}  // namespace troupe::c_api
