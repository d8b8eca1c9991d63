#include "runtime/c_api/session/direct_session.hpp"

#include "devices/ops/support/rows.hpp"
#include "messages/core/dtypes.hpp"
#include "runtime/c_api/core/config.hpp"
#include "runtime/c_api/files/file_ops.hpp"
#include "runtime/core/access.hpp"
#include "runtime/eager/execute.hpp"

namespace troupe::c_api {
namespace {

/// For errors and for the list of actors.
std::string name_of_run(const Subgraph& subgraph) {
  const bool has_more = subgraph.fetches.size() + subgraph.targets.size() > 1;
  return (subgraph.targets.empty() ? subgraph.fetches : subgraph.targets).front() +
         (has_more ? ", ..." : "");
}

/// Strings are copied on their way in and out in any case.
Tensor private_copy(const Tensor& tensor) {
  return holds_objects(tensor.dtype()) ? tensor : TensorBuilder::copy_of(tensor).tensor;
}

/// Whether `result` shares its memory with a constant, a variable or another result.
bool is_shared_within_session(const Tensor& result, const HandleDataList& feeds) {
  return !Buffer::has_holders(result, 1) && std::ranges::none_of(feeds, [&](const auto& feed) {
    return Buffer::shared(feed->value) == Buffer::shared(result);
  });
}

}  // namespace

DirectSession::DirectSession(std::shared_ptr<TF_Graph> graph, const schema::Config& config,
                             InitialState state)
    : graph_(std::move(graph)),
      context_(environment_for(config),
               {.timeout = timeout_from(config.operation_timeout_in_ms())}),
      state_(std::move(state)) {}

std::vector<Tensor> DirectSession::run(const RunEndpoints& endpoints, std::vector<Tensor> feeds,
                                       const schema::RunOptions& options) {
  if (closing_.stop_requested()) fail(Code::cancelled, "the session has been closed");
  const FunctionPtr function = function_for(endpoints);
  endpoints.check_feeds(feeds);
  // A variable that is assigned a feed must not change when the program reuses that tensor.
  const bool copies_feeds = !function->bound->writes().empty();
  HandleDataList inputs;
  for (Tensor& feed : feeds) {
    inputs.push_back(HandleData::of_tensor(copies_feeds ? private_copy(feed) : std::move(feed)));
  }

  const ContextImpl& context = *Access::context(context_);
  ResolvedOptions resolved = context.defaults();
  resolved.timeout = timeout_from(options.timeout_in_ms(), resolved.timeout);
  resolved.stop = closing_.get_token();
  const HandleDataList outputs = make_handles(endpoints.result_count());
  launch_and_wait(context, resolved,
                  {.function = function.get(),
                   .inputs = span_of(inputs),
                   .outputs = static_cast<int>(outputs.size()),
                   .fetches_outputs = true},
                  outputs);

  if (copies_feeds) inputs.clear();
  std::vector<Tensor> results;
  results.reserve(endpoints.fetch_count());
  for (const HandleDataPtr& output : span_of(outputs).first(endpoints.fetch_count())) {
    Tensor& result = results.emplace_back(std::move(output->value));
    if (is_shared_within_session(result, inputs)) result = private_copy(result);
  }
  return results;
}

DirectSession::FunctionPtr DirectSession::cached(const RunEndpoints& endpoints) {
  const std::scoped_lock lock(cache_mutex_);
  const FunctionPtr* found = functions_.find(endpoints);
  return found != nullptr ? *found : nullptr;
}

DirectSession::FunctionPtr DirectSession::function_for(const RunEndpoints& endpoints) {
  if (FunctionPtr found = cached(endpoints)) return found;
  const Subgraph subgraph = endpoints.subgraph();
  const std::scoped_lock one_at_a_time(importing_);
  if (FunctionPtr found = cached(endpoints)) return found;
  const Placement placement = Access::context(context_)->env().placement(
      DeviceName::parse(context_.device_types().front()));
  auto function = std::make_shared<const FunctionDef>(
      state_.bind(name_of_run(subgraph), import(subgraph), placement));
  decltype(functions_)::Entries evicted;
  const std::scoped_lock lock(cache_mutex_);
  evicted = functions_.insert(endpoints, function);
  return function;
}

Graph DirectSession::import(const Subgraph& subgraph) {
  const std::scoped_lock lock(graph_->mutex);
  const schema::Graph& definition = graph_->definition;
  if (library_size_ != definition.library().function_size()) {
    library_.emplace(definition);
    library_size_ = definition.library().function_size();
  }
  library_->reset_node_count();
  Graph graph = library_->inline_calls(import_subgraph(definition, subgraph, graph_));
  require_supported_with_file_ops(graph);
  std::vector<std::string> own_writes;
  for (const TF_Operation& each : graph_->operations) {
    if (each.is_built && each.node->op() == "WriteFile") own_writes.push_back(each.node->name());
  }
  return with_file_ops(std::move(graph), own_writes);
}

}  // namespace troupe::c_api
