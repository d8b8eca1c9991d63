#include "troupe/group.hpp"

#include <algorithm>
#include <limits>

#include "actors/support/actor.hpp"
#include "devices/ops/communication/collective.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/support/simulator.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"
#include "runtime/distributed/collective_requests.hpp"
#include "runtime/eager/execute.hpp"

namespace troupe {
namespace {

/// A group's calls run one at a time, so they share one instance key. It is far from the keys that
/// models use.
constexpr int instance_key = std::numeric_limits<int>::min();

Attributes attributes_of(Reduction reduction) {
  const ReductionSpec spec = spec_of(reduction);
  return {{"merge_op", spec.merge_op}, {"final_op", spec.averaged ? "Div" : "Id"}};
}

}  // namespace

class Group::Impl {
 public:
  /// The op that one member executes.
  struct MemberOp {
    const char* op;
    Handles inputs;
    Attributes attributes;
  };

  Impl(const Context& context, int key, const std::vector<std::string>& members, Timeout timeout)
      : context_(Access::context(context)), key_(key) {
    require(!members.empty(), "a group needs a member");
    require(members.size() <= Collective::max_group_size, "a group has at most {} members",
            Collective::max_group_size);
    for (const std::string& member : members) add_member(context, member);
    form(deadline_after(timeout), {});
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { end_coordinator(); }

  int size() const { return static_cast<int>(members_.size()); }
  Handles keys() const { return {size(), key_, instance_key}; }

  MemberOp op_with_input(const char* op, int rank, const TensorHandle& value,
                         Attributes attributes = {}) const {
    Handles inputs = keys();
    inputs.insert(inputs.begin(), place(value, rank));
    return {op, std::move(inputs), std::move(attributes)};
  }

  /// Runs one op on all members, each with its own value.
  Handles run(const char* op, const Handles& values, const Attributes& attributes,
              const CallOptions& options) {
    require(std::ssize(values) == size(), "the group has {} members, but {} tensors were given",
            size(), values.size());
    const auto type_of = [](const TensorHandle& x) { return TensorType{x.dtype(), x.shape()}; };
    std::vector<MemberOp> ops;
    for (int rank = 0; rank < size(); ++rank) {
      require(type_of(values[rank]) == type_of(values[0]), "rank {} has {}, but rank 0 has {}",
              rank, to_string(type_of(values[rank])), to_string(type_of(values[0])));
      ops.push_back(op_with_input(op, rank, values[rank], attributes));
    }
    return run(ops, options);
  }

  Handles run(const std::vector<MemberOp>& ops, const CallOptions& options) {
    ResolvedOptions resolved = ScopeFrame::current(*context_, options);
    require(resolved.trace == nullptr, "a group's calls cannot be traced, but collective ops can");
    const TimePoint deadline = deadline_after(resolved.timeout);
    running_calls_.add_when_below(1, 0, {deadline, resolved.stop, busy_message_});
    const InFlightCounter::Entry running(&running_calls_);
    // After a failure, some members may still have a failure to report, so the group is formed
    // anew.
    if (std::exchange(has_failed_, true)) form(deadline, resolved.stop);
    Handles results = execute_all(ops, std::move(resolved));
    has_failed_ = false;
    return results;
  }

 private:
  struct MemberSpec {
    /// Null for this process.
    RemoteTaskPtr task;
    /// As in JoinGroup.
    std::string device;
  };

  /// Starts a coordinator in the place of any earlier one, and waits until all members have joined.
  void form(TimePoint deadline, const std::stop_token& stop) {
    const SessionHandle& session = context_->session();
    std::vector<MemberInvite> invites;
    for (const auto& [task, device] : members_) {
      MemberInvite& invite = invites.emplace_back(
          task
              ? MemberInvite{{task->name(), task->advertised()}, task->connection().session, device}
              : MemberInvite{{"this process"}, session.actor, device});
      if (!device.empty()) invite.info.name = task ? device + " of " + task->name() : device;
    }
    const auto formed = Promise<>::make();
    GroupActor fresh =
        add_child(session.actor, spawn_group(session.env, key_, std::move(invites), formed));
    const std::string timeout_message =
        fmt::format("a member of group {} did not answer in time", key_);
    const Status status = wait_for(formed.future(), {deadline, stop, timeout_message});
    if (!status.ok()) end_actor(fresh, status);
    throw_if_failed(status);
    end_coordinator();
    coordinator_ = std::move(fresh);
  }

  void end_coordinator() const {
    if (coordinator_) end_actor(coordinator_, {Code::cancelled, "its owner dropped it"});
  }

  TensorHandle place(const TensorHandle& value, int rank) const {
    const ResolvedOptions options = ScopeFrame::current(
        *context_, {.device = devices_[rank], .placement = PlacementPolicy::silent});
    return execute_op(context_, options, definition_of("Identity"), {value}, {}).at(0);
  }

  void add_member(const Context& context, const std::string& member) {
    const DeviceName name = DeviceName::parse(member);
    MemberSpec spec{context_->cluster().task_of(name)};
    const DeviceInfo device = name.type ? context.find_device(member) : context.cpu_beside(member);
    const DeviceName found = DeviceName::parse(device.name);
    if (name.type) spec.device = to_string(found.within_task());
    for (const MemberSpec& other : members_) {
      const bool overlaps = other.device == spec.device || other.device.empty() || !name.type;
      require(other.task != spec.task || !overlaps, "{} is listed twice", member);
    }
    members_.push_back(std::move(spec));
    devices_.push_back(device.name);
    executors_.emplace_back(context, Executor::Mode::async);
  }

  Handles execute_all(const std::vector<MemberOp>& ops, ResolvedOptions options) {
    std::stop_source all;
    const std::stop_callback forward(options.stop, [&] { all.request_stop(); });
    options.stop = all.get_token();
    Handles results;
    Status failure = catch_status([&] {
      for (int rank = 0; rank < size(); ++rank) {
        const auto& [op, inputs, attributes] = ops[rank];
        const ResolvedOptions own =
            options.with({.device = devices_[rank], .executor = &executors_[rank]}, *context_);
        results.push_back(execute_op(context_, own, definition_of(op), inputs, attributes).at(0));
      }
    });
    // The ops enforce the deadline, and their errors name the stragglers, which a sync's error
    // cannot.
    const CallOptions sync_options{.timeout = options.timeout + std::chrono::seconds(1)};
    for (const Executor& executor : executors_) {
      if (!failure.ok()) all.request_stop();
      Status status = catch_status([&] { executor.sync(sync_options); });
      if (failure.ok()) failure = std::move(status);
    }
    if (!failure.ok()) throw Error(std::move(failure));
    return results;
  }

  std::shared_ptr<ContextImpl> context_;
  int key_;
  std::string busy_message_ = fmt::format("another call has kept group {} busy", key_);
  std::vector<MemberSpec> members_;
  /// The full name of each member's device.
  std::vector<std::string> devices_;
  /// One executor for each member, because the members' ops must run at the same time.
  std::vector<Executor> executors_;

  /// Admits one call at a time, which guards the members below.
  InFlightCounter running_calls_;
  GroupActor coordinator_;
  bool has_failed_ = false;
};

Group::Group(Context& context, int key, const std::vector<std::string>& members, Timeout timeout)
    : impl_(std::make_shared<Impl>(context, key, members, timeout)) {}

Handles Group::all_reduce(const Handles& values, Reduction reduction,
                          const CallOptions& options) const {
  return impl_->run("CollectiveReduceV2", values, attributes_of(reduction), options);
}

Handles Group::broadcast(const TensorHandle& value, int root, const CallOptions& options) const {
  require(root >= 0 && root < impl_->size(), "rank {} is outside a group of {}", root,
          impl_->size());
  const Shape shape = value.shape();
  Impl::MemberOp receive{"CollectiveBcastRecvV2", impl_->keys(), {{"T", value.dtype()}}};
  receive.inputs.emplace_back(Tensor::from(Ints(shape.begin(), shape.end())));
  std::vector ops(impl_->size(), receive);
  ops[root] = impl_->op_with_input("CollectiveBcastSendV2", root, value);
  return impl_->run(ops, options);
}

Handles Group::all_gather(const Handles& values, const CallOptions& options) const {
  return impl_->run("CollectiveGatherV2", values, {}, options);
}

Handles Group::reduce_scatter(const Handles& values, Reduction reduction,
                              const CallOptions& options) const {
  return impl_->run("CollectiveReduceScatterV2", values, attributes_of(reduction), options);
}

Handles Group::all_to_all(const Handles& values, const CallOptions& options) const {
  return impl_->run("CollectiveAllToAllV2", values, {}, options);
}

void Group::barrier(const CallOptions& options) const {
  all_reduce(Handles(impl_->size(), Tensor::scalar(0)), Reduction::sum, options);
}

}  // namespace troupe
