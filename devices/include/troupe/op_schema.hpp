#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/attributes.hpp"

namespace troupe {

/// An op's inputs, outputs and attributes, like TensorFlow's OpDef.
struct OpSchema {
  /// An input or an output: one tensor, or a list of tensors.
  struct ArgumentSpec {
    std::string name{};
    /// DType::invalid unless the dtype is fixed.
    DType dtype = DType::invalid;
    /// The attribute that holds the dtype, or a dtype for each tensor of a list.
    std::string type_attribute{};
    /// For a list, the attribute that holds its length, or else `type_attribute`.
    std::string length_attribute{};
    /// Whether it is a reference variable of TensorFlow 1.
    bool is_reference = false;

    bool is_list() const { return !length_attribute.empty(); }
  };

  struct AttributeSpec {
    std::string name{};
    /// In TensorFlow's notation, such as "float", "type" or "list(int)". Empty for a custom op.
    std::string type{};
    std::optional<Attribute> default_value{};
    /// An empty list allows any value.
    std::vector<DType> allowed_dtypes{};
    std::vector<std::string> allowed_strings{};
  };

  std::string name{};
  std::vector<ArgumentSpec> inputs{};
  std::vector<ArgumentSpec> outputs{};
  /// A caller may leave out the attributes that hold the dtypes and lengths of the inputs.
  std::vector<AttributeSpec> attributes{};
  bool has_side_effects = false;
};

/// Returns null if there is no such op. A schema lives as long as the process.
TROUPE_API const OpSchema* find_op_schema(std::string_view name);

/// An attribute's value as text, such as `"NHWC"` with its quotes, `[1, 2]` or `float32`.
TROUPE_API std::string attribute_text(const Attribute& value);

}  // namespace troupe
