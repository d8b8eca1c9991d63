#include "troupe/attributes.hpp"

#include <utility>

#include "messages/fail.hpp"

namespace troupe {

Attributes::Attributes(std::initializer_list<Map::value_type> entries) : entries_(entries) {}

void Attributes::set(std::string name, Attribute value) {
  entries_.insert_or_assign(std::move(name), std::move(value));
}

const Attribute* Attributes::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

void Attributes::refuse(std::string_view name) const {
  fail(Code::invalid_argument, "attribute '{}' {}", name,
       has(name) ? "has the wrong type" : "is missing");
}

}  // namespace troupe
