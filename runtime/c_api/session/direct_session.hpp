#pragma once

#include <mutex>
#include <optional>

#include "messages/support/lru_cache.hpp"
#include "runtime/c_api/session/endpoints.hpp"
#include "runtime/c_api/session/session_state.hpp"
#include "runtime/formats/graphdef/function_importer.hpp"
#include "troupe/context.hpp"
#include "troupe_config.pb.h"

namespace troupe::c_api {

/// TensorFlow's local session. Each set of feeds, fetches and targets becomes a function, which
/// runs as a model's signature does. Any thread may use it.
class DirectSession {
 public:
  /// The functions that stay compiled.
  static constexpr std::size_t max_functions = 256;

  DirectSession(std::shared_ptr<TF_Graph> graph, const schema::Config& config, InitialState state);

  TF_Graph& graph() const { return *graph_; }
  const Context& context() const { return context_; }

  /// The caller may go on writing to the feeds, and may write to the results.
  std::vector<Tensor> run(const RunEndpoints& endpoints, std::vector<Tensor> feeds,
                          const schema::RunOptions& options);
  void close() { closing_.request_stop(); }

 private:
  using FunctionPtr = std::shared_ptr<const FunctionDef>;

  FunctionPtr function_for(const RunEndpoints& endpoints);
  FunctionPtr cached(const RunEndpoints& endpoints);
  Graph import(const Subgraph& subgraph);

  std::shared_ptr<TF_Graph> graph_;
  Context context_;
  std::stop_source closing_;

  /// Guards the next three. Runs that find their function in the cache never wait for it.
  std::mutex importing_;
  SessionState state_;
  std::optional<FunctionImporter> library_;
  /// How many functions the graph had when `library_` was made.
  int library_size_ = -1;

  std::mutex cache_mutex_;
  LruCache<RunEndpoints, FunctionPtr, RunEndpoints::Hash> functions_{max_functions};
};

}  // namespace troupe::c_api
