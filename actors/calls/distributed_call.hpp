#pragma once

#include <set>

#include "actors/calls/requests.hpp"
#include "actors/eager/task_partitions.hpp"

namespace troupe {

using TaskPair = std::pair<RemoteTaskPtr, RemoteTaskPtr>;

/// Parts of a distributed call that start together.
struct CallPhase {
  /// The future of each part, by its call's id.
  std::map<CallId, Future<>> parts;
  std::vector<RpcRequestPtr> requests;
  /// The part in this process, unless there is none or it has run inline.
  std::optional<LocalCall> local_call;
  /// The nodes that send values to each other.
  std::vector<TaskPair> links;
  /// The remote executors of the nodes that take part in a transfer, whose loss fails the call.
  std::vector<caf::actor> dependencies;
  /// The application's rendezvous, if the call sends or receives there.
  SharedRendezvousPtr rendezvous;
  /// False for the phase that moves the inputs.
  bool is_last = true;
  bool needs_commit = false;
};

/// The plan of a call that takes more than one request. Its inputs first move to the tasks that
/// read them, and then each task runs its part. The distributed step and the tasks that it posts
/// use it one at a time.
class DistributedCall {
 public:
  /// Plans a call whose inputs are ready, and gives it a step.
  static void start(const SessionHandle& session, const EagerOperation& operation,
                    const HandleDataList& outputs, CallContext context);
  /// Sends `step` the call's next phase, or else Cancel. It may compile, and so is not for a
  /// handler.
  static void prepare_next_phase(std::shared_ptr<DistributedCall> call,
                                 const DistributedStepActor& step);

  DistributedCall(const SessionHandle& session, const EagerOperation& operation,
                  HandleDataList outputs, CallContext context);

  std::string_view name() const { return operation_->name(); }
  const CallContext& context() const { return context_; }
  /// Gives the call's outputs what the parts have computed, once all of them have succeeded.
  void fill_outputs() const;

 private:
  /// What one task runs.
  struct Part {
    /// Null for this process.
    RemoteTaskPtr task;
    /// Null if the call is an op.
    FunctionDefPtr function;
    HandleDataList inputs;
    HandleDataList outputs;
    /// The positions of its outputs among the call's.
    std::vector<int> positions;
  };

  /// A remote input that another task reads.
  struct InputCopy {
    HandleDataPtr source;
    RemoteTaskPtr destination;
    HandleDataPtr copy;
  };

  RemoteTaskPtr find_task(const std::string& name) const;
  void add_part(const TaskPartitions::Partition& partition, std::span<const HandleDataPtr> hints);
  /// Returns `input` as `task` can read it. A request carries the tensors of this process.
  HandleDataPtr input_for(const HandleDataPtr& input, const RemoteTaskPtr& task);
  void add_cross_task_transfer(const RemoteTaskPtr& from, const RemoteTaskPtr& to);
  void add_application_transfer(const RemoteTaskPtr& from, const RemoteTaskPtr& to);
  void depend_on_link(const RemoteTaskPtr& from, const RemoteTaskPtr& to,
                      const SharedRendezvous& rendezvous);

  CallContext child_context(const DistributedStepActor& step, CallPhase& phase) const;
  void prepare_copies(const DistributedStepActor& step, CallPhase& phase) const;
  void prepare_parts(const DistributedStepActor& step, CallPhase& phase) const;

  SessionHandlePtr session_;
  OwnedOperation operation_;
  HandleDataList outputs_;
  CallContext context_;
  std::string target_task_;
  std::vector<InputCopy> copies_;
  std::vector<Part> parts_;
  bool has_moved_inputs_ = false;
  bool uses_application_rendezvous_ = false;
  /// The first phase, which planning gives the call's links and dependencies.
  std::shared_ptr<CallPhase> first_phase_ = std::make_shared<CallPhase>();
};

}  // namespace troupe
