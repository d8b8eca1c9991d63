#include "runtime/c_api/eager/signature.hpp"

#include "devices/ops/schema/schema_parser.hpp"
#include "troupe_graph.pb.h"

namespace troupe::c_api {
namespace {

/// The value that it was given, or else its default. Null if there is neither.
const Attribute* given_or_default(const OpCall& call, const std::string& name) {
  if (const Attribute* given = call.attributes.find(name)) return given;
  const std::optional<Attribute>& fallback = call.definition->find_attribute(name)->default_value;
  return fallback ? &*fallback : nullptr;
}

/// Empty if the attribute is missing.
std::span<const DType> dtypes_named(const std::string& name, const OpCall& call) {
  if (const Attribute* given = call.attributes.find(name)) return dtypes_in(*given);
  if (const DType* inferred = call.find_inferred(name)) return {inferred, 1};
  const Attribute* fallback = given_or_default(call, name);
  return fallback != nullptr ? dtypes_in(*fallback) : std::span<const DType>();
}

/// One dtype for all tensors of `argument`, or one for each.
std::span<const DType> dtypes_of(const OpSchema::ArgumentSpec& argument, const OpCall& call) {
  if (argument.type_attribute.empty()) return {&argument.dtype, 1};
  return dtypes_named(argument.type_attribute, call);
}

/// The dtype of the tensor at `item`, among those that `dtypes_of` has returned.
DType dtype_at(std::span<const DType> dtypes, int item) {
  return dtypes[dtypes.size() == 1 ? 0 : item];
}

}  // namespace

int length_of(const OpSchema::ArgumentSpec& argument, const OpCall& call) {
  if (!argument.is_list()) return 1;
  const std::string& name = argument.length_attribute;
  const Attribute* value = given_or_default(call, name);
  if (value == nullptr) fail(Code::not_found, "{} needs attribute '{}'", call.name, name);
  if (name == argument.type_attribute) return static_cast<int>(dtypes_in(*value).size());
  const auto* length = std::get_if<std::int64_t>(value);
  if (length == nullptr || *length < 0 || !std::in_range<int>(*length)) {
    fail(Code::invalid_argument, "attribute '{}' of {} cannot be {}", name, call.name,
         attribute_text(*value));
  }
  return static_cast<int>(*length);
}

void check_signature(const OpCall& call) {
  if (call.definition == nullptr) return;
  std::size_t position = 0;
  for (const OpSchema::ArgumentSpec& input : call.definition->inputs) {
    const std::span dtypes = dtypes_of(input, call);
    const bool is_empty_list = dtypes.empty() && input.length_attribute == input.type_attribute &&
                               given_or_default(call, input.type_attribute) != nullptr;
    require(!dtypes.empty() || is_empty_list, "{} lacks input '{}', or its attribute '{}'",
            call.name, input.name, input.type_attribute);
    const int length = length_of(input, call);
    for (int item = 0; item < length && position + item < call.inputs.size(); ++item) {
      const DType wanted = dtype_at(dtypes, item);
      const DType actual = call.inputs[position + item]->dtype;
      require(actual == wanted || wanted == DType::invalid, "input '{}' of {} must be {}, got {}",
              input.name, call.name, wanted, actual);
    }
    position += length;
  }
  require(position == call.inputs.size(), "{} takes {} inputs, not {}", call.name, position,
          call.inputs.size());
  for (const OpSchema::ArgumentSpec& output : call.definition->outputs) {
    if (length_of(output, call) == 0 || !dtypes_of(output, call).empty()) continue;
    fail(call.attributes.has(output.type_attribute) ? Code::invalid_argument : Code::not_found,
         "{} needs a dtype as attribute '{}'", call.name, output.type_attribute);
  }
}

void check_allowed_dtypes(const OpCall& call) {
  if (call.definition == nullptr) return;
  for (const OpSchema::AttributeSpec& spec : call.definition->attributes) {
    if (spec.allowed_dtypes.empty()) continue;
    for (const DType dtype : dtypes_named(spec.name, call)) {
      require(std::ranges::find(spec.allowed_dtypes, dtype) != spec.allowed_dtypes.end(),
              "attribute '{}' of {} cannot be {}", spec.name, call.name, dtype);
    }
  }
}

std::vector<DType> output_dtypes_of(const OpCall& call) {
  std::vector<DType> all;
  if (call.definition == nullptr) {
    for (const schema::OpDef::Argument& output : call.function->signature().output()) {
      all.push_back(call.attributes.get(output.type_attr(), static_cast<DType>(output.dtype())));
    }
    return all;
  }
  for (const OpSchema::ArgumentSpec& output : call.definition->outputs) {
    const std::span dtypes = dtypes_of(output, call);
    const int length = length_of(output, call);
    for (int item = 0; item < length; ++item) all.push_back(dtype_at(dtypes, item));
  }
  return all;
}

}  // namespace troupe::c_api
