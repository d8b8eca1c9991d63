#include "runtime/c_api/session/endpoints.hpp"

#include <boost/container_hash/hash.hpp>
#include <set>
#include <utility>

#include "messages/support/fail.hpp"
#include "runtime/formats/graphdef/graphdef_index.hpp"

namespace troupe::c_api {
namespace {

const TF_Operation* operation_in(TF_Graph& graph, const TF_Operation* operation,
                                 std::string_view role, std::size_t position) {
  require(operation != nullptr, "the operation of {} {} is null", role, position);
  if (operation->graph == &graph) return operation;
  const std::scoped_lock lock(graph.mutex);
  const auto found = graph.by_name.find(operation->node->name());
  require(found != graph.by_name.end(), "{} {} is '{}', which is not in the session's graph", role,
          position, operation->node->name());
  return found->second;
}

std::string tensor_name_of(const std::pair<const TF_Operation*, int>& port) {
  return fmt::format("{}:{}", port.first->node->name(), port.second);
}

/// A target runs even if it has no effect, so its value has to be a result. Handles cannot be.
bool has_plain_value(const TF_Operation* target) {
  if (target->output_types.empty()) return false;
  const TF_DataType dtype = target->output_types[0];
  return dtype == TF_STRING || TF_DataTypeSize(dtype) > 0;
}

}  // namespace

RunEndpoints::RunEndpoints(TF_Graph& graph, std::span<const TF_Output> feeds,
                           std::span<const TF_Output> fetches,
                           std::span<const TF_Operation* const> targets) {
  const auto add = [&](std::span<const TF_Output> outputs, auto& ports, std::string_view role) {
    for (const auto [named, index] : outputs) {
      const TF_Operation* operation = operation_in(graph, named, role, ports.size());
      if (index < 0 || std::cmp_greater_equal(index, operation->output_types.size())) {
        fail(Code::out_of_range, "{} {} is output {} of '{}', which has {} outputs", role,
             ports.size(), index, operation->node->name(), operation->output_types.size());
      }
      ports.emplace_back(operation, index);
    }
  };
  add(feeds, feeds_, "feed");
  add(fetches, fetches_, "fetch");
  for (const TF_Operation* target : targets) {
    targets_.push_back(operation_in(graph, target, "target", targets_.size()));
  }
}

std::size_t RunEndpoints::Hash::operator()(const RunEndpoints& endpoints) const {
  std::size_t hash = boost::hash_range(endpoints.feeds_.begin(), endpoints.feeds_.end());
  boost::hash_range(hash, endpoints.fetches_.begin(), endpoints.fetches_.end());
  boost::hash_range(hash, endpoints.targets_.begin(), endpoints.targets_.end());
  return hash;
}

int RunEndpoints::result_count() const {
  return static_cast<int>(fetches_.size() + std::ranges::count_if(targets_, has_plain_value));
}

void RunEndpoints::check_feeds(std::span<const Tensor> values) const {
  for (std::size_t i = 0; i < feeds_.size(); ++i) {
    // It is invalid for an op that Troupe lacks.
    const DType dtype = base_dtype(feeds_[i].first->output_types[feeds_[i].second]);
    if (dtype == DType::invalid || dtype == values[i].dtype()) continue;
    fail(Code::invalid_argument, "'{}' is {}, but is fed {}", tensor_name_of(feeds_[i]), dtype,
         values[i].dtype());
  }
}

Subgraph RunEndpoints::subgraph() const {
  require(!fetches_.empty() || !targets_.empty(), "a run needs a fetch or a target");
  Subgraph subgraph;
  std::set<Port> fed;
  for (const Port& feed : feeds_) {
    subgraph.feeds.push_back(tensor_name_of(feed));
    require(fed.insert(feed).second, "'{}' is fed twice", subgraph.feeds.back());
  }
  for (const Port& fetch : fetches_) {
    subgraph.fetches.push_back(tensor_name_of(fetch));
    require(!fed.contains(fetch), "'{}' is both fed and fetched", subgraph.fetches.back());
  }
  for (const TF_Operation* target : targets_) {
    subgraph.targets.push_back(target->node->name());
    if (has_plain_value(target)) subgraph.optional_fetches.push_back(target->node->name());
  }
  return subgraph;
}

}  // namespace troupe::c_api
