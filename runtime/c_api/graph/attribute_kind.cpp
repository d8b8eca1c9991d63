#include "runtime/c_api/graph/attribute_kind.hpp"

#include <algorithm>
#include <array>

#include "messages/support/fail.hpp"

namespace troupe::c_api {
namespace {

/// By TF_AttrType.
constexpr std::array<std::string_view, 9> attribute_type_names{
    "string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func"};

AttributeKind kind_of_list(const schema::Attribute::List& list) {
  const std::array<int, attribute_type_names.size()> sizes{
      list.strings_size(),  list.ints_size(),   list.floats_size(),  list.flags_size(),
      list.dtypes_size(),   list.shapes_size(), list.tensors_size(), 0,
      list.functions_size()};
  for (std::size_t type = 0; type < sizes.size(); ++type) {
    if (sizes.at(type) > 0) return {static_cast<TF_AttrType>(type), true, sizes.at(type)};
  }
  return {.is_list = true};
}

}  // namespace

AttributeKind kind_of(const schema::Attribute& value) {
  switch (value.value_case()) {
    case schema::Attribute::kList: return kind_of_list(value.list());
    case schema::Attribute::kText: return {TF_ATTR_STRING};
    case schema::Attribute::kInteger: return {TF_ATTR_INT};
    case schema::Attribute::kReal: return {TF_ATTR_FLOAT};
    case schema::Attribute::kFlag: return {TF_ATTR_BOOL};
    case schema::Attribute::kDtype: return {TF_ATTR_TYPE};
    case schema::Attribute::kShape: return {TF_ATTR_SHAPE};
    case schema::Attribute::kTensor: return {TF_ATTR_TENSOR};
    case schema::Attribute::kPlaceholder: return {TF_ATTR_PLACEHOLDER};
    case schema::Attribute::kFunction: return {TF_ATTR_FUNC};
    default: return {};
  }
}

AttributeKind kind_named(std::string_view type) {
  constexpr std::string_view list = "list(";
  AttributeKind kind{.is_list = type.starts_with(list)};
  if (kind.is_list) type = type.substr(list.size(), type.size() - list.size() - 1);
  const auto* found = std::ranges::find(attribute_type_names, type);
  if (found != attribute_type_names.end()) {
    kind.type = static_cast<TF_AttrType>(found - attribute_type_names.begin());
  }
  return kind;
}

void require_kind(std::string_view name, const schema::Attribute& value, std::string_view type) {
  const AttributeKind actual = kind_of(value);
  const AttributeKind wanted = kind_named(type);
  if (!actual.type) {
    // The oldest graphs give an empty list no value at all.
    return require(wanted.is_list, "attribute '{}' must be of type {}, but is empty", name, type);
  }
  require(actual.type == wanted.type && actual.is_list == wanted.is_list,
          "attribute '{}' must be of type {}, got {}{}", name, type,
          actual.is_list ? "a list of " : "", attribute_type_names.at(*actual.type));
}

}  // namespace troupe::c_api
