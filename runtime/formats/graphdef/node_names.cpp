#include "runtime/formats/graphdef/node_names.hpp"

#include <algorithm>
#include <charconv>

#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// No op has more outputs than this, and a plan keeps a slot for each.
constexpr int max_output_index = 1 << 20;

}  // namespace

Reference::Reference(std::string_view text) : is_control(text.starts_with('^')) {
  if (is_control) text.remove_prefix(1);
  const std::size_t first = text.find(':');
  node = text.substr(0, first);
  if (first == std::string_view::npos) return;
  const std::size_t last = text.rfind(':');
  if (last > first) output = text.substr(first + 1, last - first - 1);
  const auto [end, error] = std::from_chars(text.begin() + last + 1, text.end(), index);
  require(error == std::errc() && end == text.end() && index >= 0 && index < max_output_index,
          "'{}' names no tensor", text);
}

bool may_have_effects(const schema::Node& node) {
  const OpDefinition* op = find_op(node.op());
  return (op != nullptr && (op->has_side_effects || op->family == Family::control)) ||
         node.op() == "StatefulPartitionedCall";
}

std::string control_input_for(const std::string& target) {
  return target.starts_with('^') ? target : '^' + target;
}

NodeNames::NodeNames(const SourceNodes& nodes) : nodes_(&nodes) {
  for (int i = 0; i < nodes.size(); ++i) {
    require(positions_.emplace(nodes[i].name(), i).second, "two nodes are called '{}'",
            nodes[i].name());
  }
}

void NodeNames::feed(const Reference& tensor, Value parameter) {
  fed_[{tensor.node, tensor.index}] = parameter;
}

std::optional<int> NodeNames::source_of(const Reference& reference) const {
  const auto found = positions_.find(reference.node);
  if (fed_.contains({reference.node, reference.index}) &&
      (!reference.is_control || found == positions_.end() ||
       !may_have_effects((*nodes_)[found->second]))) {
    return {};
  }
  require(found != positions_.end(), "there is no node '{}'", reference.node);
  return found->second;
}

ImportOrder NodeNames::order_for(const std::vector<std::string>& roots) const {
  std::vector<std::vector<int>> sources(nodes_->size());
  std::vector<bool> is_needed(nodes_->size());
  std::vector<int> needed;
  const auto need = [&](const std::string& name) {
    const std::optional<int> node = source_of(Reference(name));
    if (node && !is_needed[*node]) {
      needed.push_back(*node);
      is_needed[*node] = true;
    }
    return node;
  };
  std::ranges::for_each(roots, need);
  for (std::size_t done = 0; done < needed.size();) {
    const int node = needed[done++];
    for (const std::string& input : (*nodes_)[node].input()) {
      if (const auto source = need(input)) sources[node].push_back(*source);
    }
  }
  // Where edges do not decide, nodes run in the file's order.
  std::ranges::sort(needed);
  return order_nodes(*nodes_, needed, std::move(sources));
}

}  // namespace troupe
