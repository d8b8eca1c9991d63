#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include "messages/memory_budget.hpp"
#include "messages/packet.hpp"
#include "troupe/status.hpp"

namespace troupe {

class BoundFunction;
class MetadataCollector;
class StepContainer;
struct Program;
struct SharedRendezvous;

using CallId = std::uint64_t;
using Deadline = std::chrono::steady_clock::time_point;
using Task = std::function<void()>;
using StopCallback = std::stop_callback<Task>;

/// How a call ends when its stop token fires.
inline Status stopped_status() {
  return {Code::cancelled, "the call was cancelled"};
}

/// Somewhere to compute, so that no handler has to.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  /// Returns at once. The task must not throw. A runner that has stopped drops it.
  virtual void post(Task task) = 0;
};

struct Outcome {
  Status status;
  /// A function's outputs are its tensors.
  Packet answer;
  /// What has computed them, if that was in this process.
  std::shared_ptr<const Program> program;
};

/// Ends one request, exactly once. If the request is dropped unanswered, as in the mailbox of an
/// actor that has exited, the destructor ends it.
class Reply {
 public:
  /// `receiver` may be called on any thread, and must not wait.
  explicit Reply(std::function<void(Outcome)> receiver) : receiver_(std::move(receiver)) {}
  Reply(const Reply&) = delete;
  Reply& operator=(const Reply&) = delete;

  ~Reply() {
    if (!delivered_) deliver({{Code::cancelled, "the session has ended"}});
  }

  void deliver(Outcome outcome) {
    if (!delivered_.exchange(true)) receiver_(std::move(outcome));
  }

 private:
  std::function<void(Outcome)> receiver_;
  std::atomic<bool> delivered_ = false;
};

using ReplyPtr = std::shared_ptr<Reply>;

/// How much longer than its deadline a part that has computed waits for the word to commit. The
/// other parts keep the deadline, so that none expires once all have agreed.
inline constexpr std::chrono::seconds commit_grace{10};

/// One call of a function.
struct Call {
  /// Unique within its session.
  CallId id = 0;

  std::shared_ptr<BoundFunction> function;
  std::vector<Tensor> inputs;
  Deadline deadline;
  ReplyPtr reply;
  /// The thread of a caller that waits. Without one, the node's compute threads do the work.
  std::shared_ptr<Runner> runner;
  std::stop_token stop;
  /// Without these two, the call has its own.
  std::shared_ptr<StepContainer> container;
  std::shared_ptr<const SharedRendezvous> rendezvous;
  /// Null unless metadata is being collected.
  std::shared_ptr<MetadataCollector> collector;
  /// Otherwise they are brought to the host.
  bool leaves_outputs_on_devices = false;
  /// What its tensors count against, if anything.
  MemoryBudget::Ptr budget;

  // For one part of a call that spans processes.

  /// Where the parts meet.
  std::shared_ptr<const SharedRendezvous> joint;
  /// If it is set, it is called once the part has computed. Variables change only when the task
  /// that it is given runs. Neither may wait.
  std::function<void(Task commit)> agree;
};

}  // namespace troupe
