#include <bit>
#include <unordered_map>

#include "devices/ops/registry.hpp"
#include "devices/plan/passes.hpp"
#include "devices/plan/rewriter.hpp"
#include "messages/fail.hpp"
#include "messages/overloaded.hpp"

namespace troupe {
namespace {

// Larger constants are weights, which are hardly ever equal.
constexpr std::size_t max_compared_bytes = 64;

using Key = std::optional<std::string>;

std::string bytes_of(const void* data, std::size_t size) {
  return {static_cast<const char*>(data), size};
}

Key key_of(const Attribute& attribute) {
  return std::visit(
      Overloaded{
          [](std::int64_t x) -> Key { return std::to_string(x); },
          [](float x) -> Key { return bytes_of(&x, sizeof x); },
          [](bool x) -> Key { return x ? "true" : "false"; },
          [](DType x) -> Key { return to_string(x); },
          [](const std::string& x) -> Key { return x; },
          [](const Ints& x) -> Key { return bytes_of(x.data(), x.size() * sizeof x[0]); },
          [](const Tensor& x) -> Key {
            if (x.dtype() == DType::string || x.byte_size() > max_compared_bytes) return {};
            return to_string(type_of(x)) + bytes_of(x.data(), x.byte_size());
          },
          [](const auto&) -> Key { return {}; },
      },
      attribute);
}

/// Equal for nodes that compute the same. Absent for a node that must stay.
Key key_of(const GraphNode& node) {
  if (definition_of(node.op).has_side_effects) return {};
  std::string key = node.op;
  for (const Value input : node.inputs) key += fmt::format(" {}:{}", input.node, input.output);
  for (const auto& [name, attribute] : node.attributes.entries()) {
    const Key value = key_of(attribute);
    if (!value) return {};
    key += fmt::format(" {}={}:{}", name, value->size(), *value);
  }
  return key;
}

}  // namespace

Graph merge_duplicates(const Graph& graph) {
  Rewriter rewriter(graph);
  std::unordered_map<std::string, int> seen;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    if (Key key = key_of(node)) {
      const auto [entry, is_new] =
          seen.try_emplace(std::move(*key), rewriter.target().nodes.size());
      if (!is_new) {
        rewriter.forward(i, entry->second);
        continue;
      }
    }
    rewriter.emit(i, std::move(node));
  }
  return rewriter.finish();
}

}  // namespace troupe
