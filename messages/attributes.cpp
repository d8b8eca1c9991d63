#include "troupe/attributes.hpp"

#include <utility>

#include "messages/fail.hpp"

namespace troupe {

Attributes::Attributes(std::initializer_list<Map::value_type> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

void Attributes::set(std::string name, Attribute value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  const auto* graph = std::get_if<GraphPtr>(&value);
  require((tensor == nullptr || tensor->dtype() != DType::invalid) && (graph == nullptr || *graph),
          "attribute '{}' is empty", name);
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
