#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "troupe/tensor.hpp"

namespace troupe {

using Ints = std::vector<std::int64_t>;

/// Graphs and function names only occur within loaded and traced functions.
struct Graph;
using GraphPtr = std::shared_ptr<const Graph>;
struct FunctionName {
  std::string name;
};

/// An attribute's value. A kind that no supported op reads is kept as std::monostate.
using Attribute =
    std::variant<std::monostate, std::int64_t, float, bool, std::string, DType, PartialShape,
                 Tensor, FunctionName, Ints, GraphPtr, std::vector<float>, std::vector<std::string>,
                 std::vector<DType>, std::vector<PartialShape>, std::vector<FunctionName>>;

/// An op's attributes, as in `{{"axis", 1}, {"alpha", 0.5F}, {"strides", Ints{1, 2, 2, 1}}}`.
/// Those that are left out have the defaults of the op's OpSchema.
class TROUPE_API Attributes {
 public:
  using Map = std::map<std::string, Attribute, std::less<>>;

  Attributes() = default;
  Attributes(std::initializer_list<Map::value_type> entries);

  void set(std::string name, Attribute value);
  /// Null if the attribute is missing.
  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  const Map& entries() const { return entries_; }

  /// Throws InvalidArgument if the attribute is missing or of another kind.
  template <class T>
  const T& get(std::string_view name) const {
    const T* value = std::get_if<T>(find(name));
    if (value == nullptr) refuse(name);
    return *value;
  }

  template <class T>
  T get(std::string_view name, const T& fallback) const {
    const Attribute* found = find(name);
    if (found == nullptr) return fallback;
    if (!std::holds_alternative<T>(*found)) refuse(name);
    return std::get<T>(*found);
  }

  /// A list of `T`s. Model files give an empty list no kind, and may leave it out.
  template <class T>
  std::span<const T> list(std::string_view name) const {
    const Attribute* found = find(name);
    if (const auto* values = std::get_if<std::vector<T>>(found)) return *values;
    const Ints* ints = std::get_if<Ints>(found);
    if (found != nullptr && (ints == nullptr || !ints->empty())) refuse(name);
    return {};
  }

 private:
  [[noreturn]] void refuse(std::string_view name) const;

  Map entries_;
};

}  // namespace troupe
