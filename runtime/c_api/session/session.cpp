#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/creating_process.hpp"
#include "runtime/c_api/core/device_list.hpp"
#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/core/tensor.hpp"
#include "runtime/c_api/session/direct_session.hpp"
#include "runtime/formats/saved_model/meta_graph.hpp"
#include "tensorflow/c/tf_session.h"

using namespace troupe;
using namespace troupe::c_api;

struct TF_SessionOptions {
  std::string target;
  schema::Config config;
};

struct TF_Session {
  /// Each run in progress shares it, so that the program can delete the session meanwhile.
  std::shared_ptr<DirectSession> direct;
  CreatingProcess process{};
};

namespace {

const schema::Config& config_of(const TF_SessionOptions* options) {
  if (options == nullptr) return schema::Config::default_instance();
  if (!options->target.empty()) {
    fail(options->target.starts_with("grpc://") ? Code::unimplemented : Code::not_found,
         "a session runs in this process, and cannot have the target '{}'", options->target);
  }
  return options->config;
}

std::unique_ptr<TF_Session> new_session(TF_Graph& graph, const TF_SessionOptions* options,
                                        InitialState state) {
  return std::make_unique<TF_Session>(TF_Session{
      std::make_shared<DirectSession>(graph.self, config_of(options), std::move(state))});
}

std::shared_ptr<DirectSession> shared_session(const TF_Session* session) {
  require(session != nullptr, "the session is null");
  return session->direct;
}

schema::RunOptions run_options_in(const TF_Buffer* buffer) {
  schema::RunOptions options;
  if (buffer != nullptr) parse_argument(buffer->data, buffer->length, options, "the RunOptions");
  return options;
}

ModelFile read_saved_model(const char* folder, std::span<const char* const> tags) {
  require(folder != nullptr && std::ranges::count(tags, nullptr) == 0,
          "the model's folder or one of its tags is null");
  std::error_code unreadable;
  if (!std::filesystem::exists(graph_file_in(folder), unreadable) && !unreadable) {
    fail(Code::not_found, "'{}' is no folder with a saved_model.pb or a saved_model.pbtxt", folder);
  }
  return read_model_file(folder, {tags.begin(), tags.end()});
}

}  // namespace

TF_SessionOptions* TF_NewSessionOptions() {
  return report_to(nullptr, [] { return new TF_SessionOptions; });
}

void TF_DeleteSessionOptions(TF_SessionOptions* options) {
  delete options;
}

void TF_SetTarget(TF_SessionOptions* options, const char* target) {
  report_to(nullptr, [&] { options->target = target != nullptr ? target : ""; });
}

void TF_SetConfig(TF_SessionOptions* options, const void* proto, size_t length, TF_Status* status) {
  report_to(status, [&] { parse_argument(proto, length, options->config, "the ConfigProto"); });
}

TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status) {
  return report_to(status, [&] {
    require(graph != nullptr, "the graph is null");
    return new_session(*graph, options, {}).release();
  });
}

TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options,
                                         const TF_Buffer* run_options, const char* folder,
                                         const char* const* tags, int tag_count, TF_Graph* graph,
                                         TF_Buffer* meta_graph, TF_Status* status) {
  return report_to(status, [&] {
    require(graph != nullptr, "the graph is null");
    const std::scoped_lock lock(graph->mutex);
    require(graph->operations.empty(), "a SavedModel must be loaded into an empty graph");
    run_options_in(run_options);
    ModelFile file = read_saved_model(folder, array_of(tags, tag_count, "tags"));
    auto session = new_session(*graph, options, load_initial_state(folder, file));
    if (meta_graph != nullptr) fill_buffer(file.meta_graph, meta_graph);
    import_graph(std::move(*file.meta_graph.mutable_graph()), *graph);
    return session.release();
  });
}

void TF_CloseSession(TF_Session* session, TF_Status* status) {
  report_to(status, [&] { shared_session(session)->close(); });
}

void TF_DeleteSession(TF_Session* session, TF_Status* status) {
  report_to(status, [&] {
    if (session == nullptr || !session->process.is_current()) return;
    const std::unique_ptr<TF_Session> owned(session);
    owned->direct->close();
  });
}

void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options, const TF_Output* feeds,
                   TF_Tensor* const* feed_values, int feed_count, const TF_Output* fetches,
                   TF_Tensor** fetched_values, int fetch_count, const TF_Operation* const* targets,
                   int target_count, TF_Buffer* run_metadata, TF_Status* status) {
  report_to(status, [&] {
    const std::span fetched = array_of(fetched_values, fetch_count, "fetched values");
    std::ranges::fill(fetched, nullptr);
    const std::shared_ptr direct = shared_session(session);
    require(run_metadata == nullptr || run_metadata->data == nullptr,
            "the buffer for the RunMetadata must be empty");
    const RunEndpoints endpoints(direct->graph(), array_of(feeds, feed_count, "feeds"),
                                 array_of(fetches, fetch_count, "fetches"),
                                 array_of(targets, target_count, "targets"));
    std::vector<Tensor> values;
    for (const TF_Tensor* value : array_of(feed_values, feed_count, "fed values")) {
      try {
        values.push_back(from_c(value));
      } catch (...) {
        rethrow_with_context(fmt::format("feed {}", values.size()));
      }
    }
    std::vector<TensorPtr> results;
    for (const Tensor& result :
         direct->run(endpoints, std::move(values), run_options_in(run_options))) {
      results.push_back(to_c(result));
    }
    // Any empty message will do. Rust's bindings need its pointer not to be null.
    if (run_metadata != nullptr) fill_buffer(schema::RunOptions(), run_metadata);
    std::ranges::transform(results, fetched.begin(), &TensorPtr::release);
  });
}

TF_DeviceList* TF_SessionListDevices(TF_Session* session, TF_Status* status) {
  return report_to(status,
                   [&] { return new TF_DeviceList{shared_session(session)->context().devices()}; });
}
