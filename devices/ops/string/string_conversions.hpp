#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// How AsString prints, in printf's terms.
struct PrintFormat {
  /// The limit on the width and the precision, which cost that many bytes for each element.
  static constexpr int max_digits = 1 << 16;

  /// Throws InvalidArgument for attributes that do not suit the input's dtype.
  explicit PrintFormat(const Operation& op);

  /// Empty, or one of " +-0#".
  std::string flag;
  int width = 0;
  /// Negative for the default.
  int precision = -1;
  /// 'f', 'e' or 'g'.
  char notation = 'f';
};

/// The text around the placeholders of a StringFormat: one piece more than it has inputs.
std::vector<std::string> template_pieces(const Operation& op);

}  // namespace troupe
