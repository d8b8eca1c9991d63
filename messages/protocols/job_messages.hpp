#pragma once

#include <variant>

#include "messages/protocols/trainer.hpp"

// What the links of a training job carry. A field called `tensors` travels as a packet's tensors.
namespace troupe::job {

/// How many of its last steps' results a trainer keeps. No coordinator permits as many steps beyond
/// those that its application has been told of.
inline constexpr std::int64_t kept_results = 16;

/// One function of the job's module.
struct FunctionSpec {
  /// Empty if there is no such function.
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// The only number of rows that it takes, or 0 for any.
  std::int64_t fixed_rows = 0;
};
TROUPE_FIELDS(FunctionSpec, x.name, x.inputs, x.outputs, x.fixed_rows)

// From the coordinator to a trainer.

/// Gives a trainer the job's functions, but no values. It is answered with a Report.
struct Load {
  static constexpr const char* module_key = "module";

  std::string device;
  FunctionSpec train;
  FunctionSpec evaluate;
  std::vector<std::string> variables;
  std::int64_t timeout_ns = 0;
  TensorsByName tensors;
};
TROUPE_FIELDS(Load, x.device, x.train, x.evaluate, x.variables, x.timeout_ns)

/// Ends the trainer's epoch, if it has one. It is answered with a Report once no step runs.
struct Seal {
  /// Whether to repeat the StepDone of the last steps first, which may have been lost.
  bool repeats_results = false;
};
TROUPE_FIELDS(Seal, x.repeats_results)

struct Begin {
  std::uint64_t epoch = 0;
  int rank = 0;
  int size = 0;
  /// The rows of each batch if the trainer is to read its own, and otherwise 0.
  std::int64_t batch_rows = 0;
  bool collects_metadata = false;
};
TROUPE_FIELDS(Begin, x.epoch, x.rank, x.size, x.batch_rows, x.collects_metadata)

/// Allows one more step, and brings the trainer's share of its batch, unless it reads that itself.
struct Permit {
  std::int64_t step = 0;
  std::int64_t batch_rows = 0;
  /// On the coordinator's clock, for traces.
  std::int64_t sent_ns = 0;
  TensorsByName tensors;
};
TROUPE_FIELDS(Permit, x.step, x.batch_rows, x.sent_ns)

/// Makes a trainer send its state to whoever connects a link with this token.
struct Serve {
  std::uint64_t token = 0;
  /// What the receiver has.
  StateVersion theirs;
  /// Whether the receiver may be sent steps to replay. It then follows until a Finish.
  bool replays = false;
  /// Whether the receiver is the coordinator, in the trainer's own process.
  bool is_local = false;
  /// Whether to send one string in the place of the variables: a digest of the model's own.
  bool is_digest = false;
};
TROUPE_FIELDS(Serve, x.token, x.theirs, x.replays, x.is_local, x.is_digest)

/// Ends a transfer, after all that is queued for it.
struct Finish {
  std::uint64_t token = 0;
};
TROUPE_FIELDS(Finish, x.token)

/// Makes a trainer receive a state. It is answered with Received.
struct Receive {
  std::uint64_t token = 0;
  /// The trainer to connect to. Without a host, the coordinator is the sender, and connects.
  Address donor;
};
TROUPE_FIELDS(Receive, x.token, x.donor)

/// Runs `evaluate` on some rows, which the trainer reads itself if none come along.
struct Evaluate {
  std::uint64_t id = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;
  TensorsByName tensors;
};
TROUPE_FIELDS(Evaluate, x.id, x.first, x.count)

/// The trainer's part in the job is over.
struct Dismiss {
  Status status;
};
TROUPE_FIELDS(Dismiss, x.status)

// From a trainer to the coordinator.

struct Report {
  /// Why the module cannot be loaded, if it cannot.
  Status status;
  bool has_module = false;
  bool reads_rows = false;
  StateVersion version;
};
TROUPE_FIELDS(Report, x.status, x.has_module, x.reads_rows, x.version)

/// The trainer has committed a step. The tensors are its outputs.
struct StepDone {
  StateVersion version;
  int rank = 0;
  int size = 0;
  std::int64_t batch_rows = 0;
  /// A schema::Metadata, if it is collected, and the `sent_ns` of the step's Permit.
  std::string metadata;
  std::int64_t permitted_ns = 0;
  TensorsByName tensors;
};
TROUPE_FIELDS(StepDone, x.version, x.rank, x.size, x.batch_rows, x.metadata, x.permitted_ns)

/// The trainer cannot go on in its epoch, and has ended it.
struct Failed {
  Status reason;
};
TROUPE_FIELDS(Failed, x.reason)

/// From a donor: the receiver that follows it is at most one step behind.
struct CaughtUp {
  std::uint64_t token = 0;
};
TROUPE_FIELDS(CaughtUp, x.token)

/// A transfer has ended, and has left the trainer with `version`.
struct Received {
  Status status;
  StateVersion version;
};
TROUPE_FIELDS(Received, x.status, x.version)

struct Evaluated {
  std::uint64_t id = 0;
  Status status;
  TensorsByName tensors;
};
TROUPE_FIELDS(Evaluated, x.id, x.status)

/// The trainer's process wants to end.
struct Leaving {
  /// Whether the whole job is to stop. Otherwise only this trainer leaves.
  bool stops_job = false;
};
TROUPE_FIELDS(Leaving, x.stops_job)

// On the link of a transfer. A donor sends the pieces of a snapshot and its end, unless the
// receiver needs none, and then any steps to replay, and End.

/// Some elements of one variable, in order.
struct Piece {
  /// The variable's dimensions.
  std::vector<std::int64_t> dims;
  TensorsByName tensors;
};
TROUPE_FIELDS(Piece, x.dims)

struct SnapshotEnd {
  StateVersion version;
};
TROUPE_FIELDS(SnapshotEnd, x.version)

/// A step that the donor has taken. The tensors are its inputs and its collectives' results.
struct Replay {
  StateVersion before;
  StateVersion after;
  TensorsByName tensors;
};
TROUPE_FIELDS(Replay, x.before, x.after)

struct End {};
template <class Inspector>
typename Inspector::result_type inspect(Inspector& f, End& /*message*/) {
  return f();
}

/// From the receiver: it has dealt with so many more messages.
struct Acknowledge {
  int messages = 1;
};
TROUPE_FIELDS(Acknowledge, x.messages)

using Message = std::variant<Load, Seal, Begin, Permit, Serve, Finish, Receive, Evaluate, Dismiss,
                             Report, StepDone, Failed, CaughtUp, Received, Evaluated, Leaving,
                             Piece, SnapshotEnd, Replay, End, Acknowledge>;

}  // namespace troupe::job
