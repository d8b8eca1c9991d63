#include "troupe/attributes.hpp"

#include <utility>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// A lookup key that compares as a string does. Most names differ in their first letter, which
/// spares a call of memcmp.
struct Name {
  std::string_view text;

  bool precedes(std::string_view other) const {
    if (text.empty() || other.empty() || text[0] == other[0]) return text < other;
    return std::char_traits<char>::lt(text[0], other[0]);
  }
  friend bool operator<(Name a, const std::string& b) { return a.precedes(b); }
  friend bool operator<(const std::string& a, Name b) { return Name{a}.precedes(b.text); }
};

}  // namespace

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
  const auto found = entries_.find(Name{name});
  return found == entries_.end() ? nullptr : &found->second;
}

void Attributes::refuse(std::string_view name) const {
  fail(Code::invalid_argument, "attribute '{}' {}", name,
       has(name) ? "has the wrong type" : "is missing");
}

}  // namespace troupe
