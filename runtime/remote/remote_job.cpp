#include "runtime/remote/remote_job.hpp"

#include <algorithm>

#include "actors/waiting_caller.hpp"
#include "runtime/remote/errands.hpp"
#include "runtime/remote/joint_call.hpp"

namespace troupe {
namespace {

/// The one node that does all of the request with what it has and what the order brings, or null.
/// Inputs that are pending count as tensors on the node that computes them.
PeerPtr sole_node(const Venture& venture) {
  const Request& request = *venture.request;
  if (request.instance || !request.named_tasks().transfers.empty()) return nullptr;
  const std::string task = target_task(request);
  if (task == local_task) return nullptr;
  if (request.function != nullptr) {
    const std::set<std::string>& places = request.function->tasks.places;
    if (places.size() > places.count(task)) return nullptr;
  }
  PeerPtr peer;
  // An unknown task is reported on the other way, where a failure is expected.
  if (!attempt([&] { peer = venture.cluster->peer_of(DeviceName::parse(task)); }).ok()) return {};
  const auto is_at_hand = [&](const SlotPtr& input) {
    if (!input->ready() || input->kind == Slot::Kind::remote) {
      return input->remote && input->remote->peer == peer;
    }
    return input->kind == Slot::Kind::tensor || input->kind == Slot::Kind::literal;
  };
  return std::ranges::all_of(request.inputs, is_at_hand) ? peer : nullptr;
}

class RemoteJob final : public Job {
 public:
  explicit RemoteJob(std::shared_ptr<Venture> venture)
      : Job(venture->request->has_side_effects() ? Kind::side_effect : Kind::pure,
            venture->terms.deadline, venture->terms.stop),
        venture_(std::move(venture)) {}

  bool is_abroad() const override { return true; }
  std::shared_ptr<Destination> destination() const override { return peer(); }

  const PeerPtr& peer() const {
    if (!peer_) attempt([&] { peer_ = sole_node(*venture_); });
    return peer_;
  }

  void launch(std::shared_ptr<void>& lane, const ReplyPtr& landed) override {
    if (peer_ && !lane) lane = std::make_shared<Kept>(peer_);
    start(static_cast<const Kept*>(lane.get()), landed);
  }

  /// It goes the way that `peer` has found last.
  void start(const Kept* lane, const ReplyPtr& landed) const {
    // It may land, and so end, before this returns.
    const std::shared_ptr<Venture> venture = venture_;
    const PeerPtr node = peer_;
    if (!node) return start_joint_call(venture, landed);
    const Request& request = *venture->request;
    venture->dispatcher->apply_policy_across_tasks(request, node->task());
    post_run(node, request, venture->outputs, venture->terms, {venture->mirroring, lane},
             [landed](const Status& status) { landed->deliver({status}); });
  }

  std::optional<Call> begin() override { fail(Code::internal, "a remote job is launched"); }

  void end(Outcome outcome) override {
    const std::shared_ptr<Venture> venture = std::exchange(venture_, {});
    if (!outcome.status.ok()) return publish_failure(span_of(venture->outputs), outcome.status);
    for (const SlotPtr& output : venture->outputs) output->publish();
  }

 private:
  std::shared_ptr<Venture> venture_;
  /// Once it is known, it stays right.
  mutable PeerPtr peer_;
};

}  // namespace

bool may_be_remote(const Request& request) {
  const auto may_be_on_node = [](const SlotPtr& input) {
    return input->ready() ? input->kind == Slot::Kind::remote : input->may_be_remote;
  };
  if (std::ranges::any_of(request.inputs, may_be_on_node)) return true;
  std::string task;
  // A malformed name fails as it does without a cluster.
  attempt([&] { task = task_of(request.device); });
  return (!task.empty() && task != local_task) || request.named_tasks().has_remote();
}

std::string target_task(const Request& request) {
  std::string named = task_of(request.device);
  if (request.function != nullptr && !named.empty()) return named;
  std::set<std::string> homes;
  for (const SlotPtr& input : request.inputs) {
    if (input->ready() && input->is_variable()) homes.insert(input->task());
  }
  if (homes.size() == 1) return *homes.begin();
  if (homes.size() > 1 && request.op != nullptr) {
    fail(Code::unimplemented, "{} uses variables of both {} and {}", request.name(), *homes.begin(),
         *homes.rbegin());
  }
  return named.empty() ? std::string(local_task) : named;
}

JobPtr remote_job(std::shared_ptr<Venture> venture) {
  return std::make_unique<RemoteJob>(std::move(venture));
}

void run_remotely(std::shared_ptr<Venture> venture) {
  const auto caller = std::make_shared<WaitingCaller>();
  venture->terms.runner = caller;
  const RemoteJob job(std::move(venture));
  const PeerPtr& peer = job.peer();
  job.start(nullptr, caller->reply());
  if (!peer) return void(caller->wait());
  peer->flush();
  peer->await(*caller);
}

}  // namespace troupe
