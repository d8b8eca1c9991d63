#include "messages/graph/fingerprint.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "messages/support/overloaded.hpp"

namespace troupe {
namespace {

Fingerprint hash_bytes(const void* bytes, std::size_t count) {
  const XXH128_hash_t hash = XXH3_128bits(bytes, count);
  return {hash.low64, hash.high64};
}

}  // namespace

void Fingerprinter::add_values(const Tensor& tensor) {
  add_type(tensor);
  // A variant has no bytes, and is known by its address.
  if (tensor.dtype() == DType::variant) return add(&Buffer::of(tensor));
  if (tensor.dtype() != DType::string) return add_bytes(tensor.data(), tensor.byte_size());
  for (const std::string& text : tensor.values<std::string>()) add_text(text);
}

void Fingerprinter::add_attributes(const Attributes& attributes) {
  const Overloaded add_single{
      [](std::monostate) {},
      [&](const std::string& x) { add_text(x); },
      [&](const FunctionName& x) { add_text(x.name); },
      [&](const PartialShape& x) { add_text(to_string(x)); },
      [&](const Tensor& x) { add_values(x); },
      [&](const GraphPtr& x) { add_graph(*x); },
      [&](const auto& x) { add(x); },
  };
  const auto add_list = [&]<class T>(const std::vector<T>& list) {
    add(list.size());
    for (const T& value : list) add_single(value);
  };
  add(attributes.entries().size());
  for (const auto& [name, attribute] : attributes.entries()) {
    add_text(name);
    add(attribute.index());
    std::visit(Overloaded{add_single, add_list}, attribute);
  }
}

void Fingerprinter::add_node(const GraphNode& node) {
  add_text(node.op);
  add_text(node.device);
  add(node.inputs.size());
  add_bytes(node.inputs.data(), node.inputs.size() * sizeof(Value));
  add_attributes(node.attributes);
}

void Fingerprinter::add_graph(const Graph& graph) {
  add(graph.parameters);
  add(graph.nodes.size());
  for (const GraphNode& node : graph.nodes) add_node(node);
  add(graph.results.size());
  add_bytes(graph.results.data(), graph.results.size() * sizeof(Value));
}

Fingerprint Fingerprinter::finish() const {
  return hash_bytes(pending_.data(), used_);
}

void Fingerprinter::hash_pending(const void* bytes, std::size_t count) {
  const std::array fingerprints{finish(), hash_bytes(bytes, count)};
  used_ = 0;
  add_bytes(fingerprints.data(), sizeof fingerprints);
}

}  // namespace troupe
