#pragma once

#include "actors/worker/object_table.hpp"
#include "actors/worker/responses.hpp"

namespace troupe {

/// The figures that a session shares with the thread that handles its batches. They only steer that
/// thread's polling, and feed the Usage request.
struct SessionActivity {
  void count_sent(std::span<const Tensor> tensors) {
    for (const Tensor& tensor : tensors) bytes_sent += tensor.byte_size();
  }

  std::atomic<std::uint64_t> batches_arrived = 0;
  std::atomic<std::uint64_t> batches_handled = 0;
  std::atomic<bool> has_pending_requests = false;
  std::atomic<std::uint64_t> bytes_sent = 0;
};

struct RequestBatch {
  Packet packet;
  TimePoint arrival;
  /// The requests that were cancelled before they arrived.
  std::vector<Cancel> cancels;
  /// How many more requests may be left pending.
  std::size_t pending_allowance = 0;
};

class RequestHandler;

struct HandledBatch {
  std::shared_ptr<RequestHandler> handler;
  /// An error if the packet as a whole was malformed.
  Status status;
  std::vector<PendingResponse> pending;
};

/// Handles one client's requests in order, and holds the objects that they make. It launches what
/// takes time, and waits for nothing. It has one owner at a time: its session, or the compute
/// thread that the session has handed it to for one batch.
class RequestHandler {
 public:
  static constexpr std::size_t max_pending = 16384;

  RequestHandler(const WorkerEnvPtr& env, WorkerSessionActor actor, const SessionConfig& config,
                 MemoryBudget::Ptr budget, const LinkPtr& link,
                 std::shared_ptr<SessionActivity> activity);

  /// Responds to the requests that end at once, and sends the session BatchHandled with the others.
  static void handle_batch(std::shared_ptr<RequestHandler> handler, RequestBatch batch);

 private:
  struct Request {
    const schema::Request& message;
    std::vector<Tensor> tensors;
    TimePoint deadline;
  };

  void handle_all(RequestBatch batch);
  void release(const schema::ObjectId& object);
  void require_admitted(const schema::Request& message, const RequestBatch& batch) const;
  void handle(Request& request);
  void respond(Response response);
  void fail_request(const schema::Request& message, const Status& failure);
  void connect_peer(const schema::Request& message) const;
  void report_usage(CallId request);

  // In eager_requests.cpp.
  void run(Request& request);
  HandleDataList inputs_of(Request& request) const;
  FunctionDefPtr function_of(const schema::Request::Run& run) const;
  CallContext context_for(const Request& request);
  const ExecutorHandlePtr& executor_of(const schema::Request& message);
  void start_executor(const ExecutorHandlePtr& executor);
  void register_function(const Request& request);
  void put_tensor(const Request& request);
  void get_tensor(const Request& request);
  void respond_with_handle(CallId request, const HandleDataPtr& handle);

  // In model_requests.cpp.
  void load_model(Request& request);
  void read_variables(const Request& request);
  void find_variable(const Request& request);
  StoredModel& model(std::uint64_t id) const;

  WorkerSessionActor actor_;
  SessionHandlePtr session_;
  MemoryBudget::Ptr budget_;
  std::weak_ptr<Link> link_;
  std::shared_ptr<SessionActivity> activity_;
  ResponseWriter writer_;
  ObjectTable objects_;
  std::vector<std::weak_ptr<ExecutorHandle>> executors_;
  std::uint64_t bytes_received_ = 0;

  // The rest is for the batch that is being handled.
  DrainGate::Hold hold_;
  bool is_draining_ = false;
  std::vector<PendingResponse> pending_;
};

/// Throws for an op that only Troupe's own passes may write, whose attributes nothing checks.
void require_public(std::string_view op);
void require_public(const Graph& graph);

}  // namespace troupe
