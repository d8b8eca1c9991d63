#pragma once

#include <string>

namespace troupe {

/// The `name` fields of `items` as "a, b, c", for errors that say what would have been right.
template <class Items>
std::string list_names(const Items& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + item.name;
  return text.empty() ? "none" : text;
}

}  // namespace troupe
