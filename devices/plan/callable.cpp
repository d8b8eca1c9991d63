#include "devices/plan/callable.hpp"

#include <algorithm>
#include <utility>

#include "devices/ops/registry.hpp"
#include "devices/plan/passes.hpp"
#include "devices/plan/specialise.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

const Graph& supported(const Graph& graph) {
  require_supported(graph);
  return graph;
}

}  // namespace

Callable::Callable(std::string name, const Graph& graph, std::shared_ptr<Variables> variables,
                   Placement placement)
    : name_(std::move(name)),
      function_(purify(supported(graph))),
      variables_(std::move(variables)),
      placement_(std::move(placement)) {
  for (const std::string& variable : function_.writes)
    writes_.push_back(variables_->cell(variable));
  for (const std::string& variable : function_.reads) {
    reads_.push_back(variables_->cell(variable));
    rewritten_.push_back(std::ranges::binary_search(function_.writes, variable));
  }
  has_side_effects_ = std::ranges::any_of(
      graph.nodes, [](const GraphNode& node) { return definition_of(node.op).has_side_effects; });
}

std::optional<Invocation> Callable::try_bind(std::span<const Tensor> inputs) {
  Invocation invocation;
  invocation.program = find(gather_arguments(inputs, invocation.arguments));
  if (!invocation.program) return {};
  return invocation;
}

Invocation Callable::bind(std::span<const Tensor> inputs) {
  Invocation invocation;
  Key key = gather_arguments(inputs, invocation.arguments);
  invocation.program = find(key);
  if (invocation.program) return invocation;
  invocation.program = build(key, invocation.arguments);
  const std::scoped_lock lock(mutex_);
  // Another thread may have built the same meanwhile.
  programs_.remove_if([&](const auto& entry) { return entry.first == key; });
  programs_.emplace_front(std::move(key), invocation.program);
  if (programs_.size() > max_programs) programs_.pop_back();
  return invocation;
}

std::vector<Tensor> Callable::commit(std::vector<Tensor> results) {
  if (writes_.empty()) return results;
  variables_->write(writes_, results);
  results.erase(results.begin(), results.begin() + std::ssize(writes_));
  return results;
}

Callable::Key Callable::gather_arguments(std::span<const Tensor> inputs,
                                         std::vector<Tensor>& arguments) const {
  const std::size_t total = function_.graph.parameters;
  require(inputs.size() + reads_.size() == total, "expected {} inputs, got {}",
          total - reads_.size(), inputs.size());
  Key key;
  key.reserve(total);
  arguments.reserve(total);
  for (const Tensor& input : inputs) {
    key.push_back({type_of(input)});
    arguments.push_back(input);
  }
  std::vector<Variables::Cell> cells = variables_->read(reads_);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    auto& [value, version] = cells[i];
    if (value.dtype() == DType::invalid) {
      fail(Code::failed_precondition, "variable '{}' has no value", function_.reads[i]);
    }
    key.push_back({type_of(value), version == 0 && !rewritten_[i]});
    arguments.push_back(std::move(value));
  }
  return key;
}

std::shared_ptr<const Program> Callable::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(programs_, [&](const auto& entry) { return entry.first == key; });
  if (found == programs_.end()) return nullptr;
  programs_.splice(programs_.begin(), programs_, found);
  return found->second;
}

std::shared_ptr<const Program> Callable::build(const Key& key,
                                               std::span<const Tensor> arguments) const {
  std::vector<Operand> parameters;
  for (std::size_t i = 0; i < key.size(); ++i) {
    parameters.push_back({key[i].type, key[i].folded ? &arguments[i] : nullptr});
  }
  const auto& [target, host, split] = placement_;
  Graph graph = merge_duplicates(specialise(function_.graph, parameters, *host));
  Program program{.result_count = static_cast<int>(graph.results.size())};
  for (Piece& piece : split(std::move(graph), target, host)) {
    program.parts.push_back({compile(piece.graph, piece.device), std::move(piece.results)});
  }
  return std::make_shared<const Program>(std::move(program));
}

}  // namespace troupe
