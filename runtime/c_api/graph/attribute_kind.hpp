#pragma once

#include <optional>
#include <string_view>

#include "tensorflow/c/tf_attrtype.h"
#include "troupe_graph.pb.h"

namespace troupe::c_api {

struct AttributeKind {
  /// That of the items, for a list. Absent for an empty list, and if there is no value.
  std::optional<TF_AttrType> type;
  bool is_list = false;
  int list_size = 0;
};

AttributeKind kind_of(const schema::Attribute& value);
/// The kind that a schema calls "int" or "list(type)".
AttributeKind kind_named(std::string_view type);
/// Throws InvalidArgument unless the attribute `name` has a value of such a type.
void require_kind(std::string_view name, const schema::Attribute& value, std::string_view type);

}  // namespace troupe::c_api
