#pragma once

#include "messages/protocols/call.hpp"

namespace troupe {

class BoundFunction;
class DistributedCall;
struct CallPhase;
struct Program;

struct StepResult {
  std::vector<Tensor> outputs;
  std::shared_ptr<const Program> program;
};

/// A call in this process, as a step runs it.
struct LocalCall {
  CallContext context;
  std::shared_ptr<BoundFunction> function;
  std::vector<Tensor> inputs;
  /// If true, the outputs are copied to the host. Otherwise they stay on their devices.
  bool fetches_outputs = false;
  Promise<StepResult> result;
};

/// From the session, to an idle step. Without its variables' write locks, the call waits for them.
struct RunCall {
  LocalCall call;
  bool has_locks = true;
};

/// From the session: no other call writes this call's variables any more.
struct LocksGranted {
  CallId call = 0;
};

/// From a runner: the call's program has been compiled.
struct Compiled {
  CallId call = 0;
};

/// From a runner: one device's partition has finished, or needs something from another actor.
struct PartitionYielded {
  CallId call = 0;
  int partition = 0;
};

/// From a rendezvous, a member or a GPU: the value that a partition waits for is ready.
struct ValueReady {
  CallId call = 0;
  int partition = 0;
  Tensor value;
};

/// From the session: the call must fail if `actor` exits, or if `link` fails.
struct DependOn {
  CallId call = 0;
  caf::actor actor;
  Future<> link;
};

/// From a runner: the parts of a distributed call's next phase are ready to be started.
struct PartsPrepared {
  std::shared_ptr<CallPhase> phase;
};

/// From the future of one part of a distributed call.
struct PartEnded {
  CallId part = 0;
  Status status;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(RunCall)
TROUPE_LOCAL_MESSAGE(LocksGranted)
TROUPE_LOCAL_MESSAGE(Compiled)
TROUPE_LOCAL_MESSAGE(PartitionYielded)
TROUPE_LOCAL_MESSAGE(ValueReady)
TROUPE_LOCAL_MESSAGE(DependOn)
TROUPE_LOCAL_MESSAGE(PartsPrepared)
TROUPE_LOCAL_MESSAGE(PartEnded)

namespace troupe {

/// The step of a call in this process.
using StepActor = Accepts<RunCall, LocksGranted, Compiled, PartitionYielded, ValueReady, DependOn,
                          Commit, Cancel, Timer>;

/// The step of a call that spans processes. The steps of its parts are its children.
using DistributedStepActor = Accepts<PartsPrepared, Vote, PartEnded, DependOn, Cancel, Timer>;

/// The step of a `start_step` scope. The calls within the scope are its children.
using StepScopeActor = Accepts<Cancel>;

/// A partition that waits for a value. It is answered with ValueReady, or with Cancel.
struct Waiter {
  StepActor step;
  CallId call = 0;
  int partition = 0;
};

}  // namespace troupe
