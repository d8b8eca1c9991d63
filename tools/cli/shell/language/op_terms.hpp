#pragma once

#include <optional>

#include "shell/syntax/diagnostic.hpp"

namespace troupe::cli::shell {

/// An op's input or output. In op_terms.inc it is `name:type`, or for a list `name:type*count`.
struct Port {
  std::string name;
  /// A dtype, or the attribute that states it.
  std::string type;
  bool is_list = false;
  /// The attribute that is a list's length, if its items have one dtype.
  std::string count;
};

/// In op_terms.inc it is `name:kind`, or `name:kind=default`.
struct Setting {
  std::string name;
  /// As TensorFlow has them, such as "float" and "list(int)".
  std::string kind;
  std::string fallback;
};

/// What TensorFlow calls the parts of an op. The library itself knows inputs only by position.
struct OpTerms {
  std::vector<Port> inputs;
  std::vector<Setting> attributes;
  std::vector<Port> outputs;

  /// Null if there is none.
  const Setting* attribute(std::string_view name) const;
  bool follows_from_inputs(std::string_view attribute) const;
};

/// Nothing for an op that op_terms.inc lacks.
std::optional<OpTerms> terms_of(std::string_view op);
/// All that the library has, sorted.
const Words& op_names();

}  // namespace troupe::cli::shell
