#include "troupe/group.hpp"

#include <algorithm>
#include <limits>

#include "devices/ops/communication/collective.hpp"
#include "devices/ops/schema/registry.hpp"
#include "runtime/context_core.hpp"
#include "runtime/eager/execute.hpp"
#include "runtime/internals.hpp"
#include "runtime/reduction.hpp"
#include "runtime/remote/cluster.hpp"

namespace troupe {
namespace {

/// A group's calls run one at a time, so they share one instance key. It is far from the keys that
/// models use.
constexpr int instance_key = std::numeric_limits<int>::min();

Attributes attributes_of(Reduction reduction) {
  const ReductionTerms terms = terms_of(reduction);
  return {{"merge_op", terms.merge_op}, {"final_op", terms.averaged ? "Div" : "Id"}};
}

}  // namespace

class Group::Parts {
 public:
  /// The op that one member executes.
  struct MemberOp {
    const char* op;
    Handles inputs;
    Attributes attributes;
  };

  Parts(const Context& context, int key, const std::vector<std::string>& members, Timeout timeout)
      : core_(Internals::core(context)), key_(key) {
    require(!members.empty(), "a group needs a member");
    require(members.size() <= Collective::max_group_size, "a group has at most {} members",
            Collective::max_group_size);
    for (const std::string& member : members) add_member(context, member);
    coordinator_ = core_->session().form_group(key_, members_, deadline_after(timeout));
  }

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
    Settings settings = Frame::current(*core_, options);
    require(settings.trace == nullptr, "a group's calls cannot be traced, but collective ops can");
    const Deadline deadline = deadline_after(settings.timeout);
    // ThreadSanitizer does not know the lock that takes a steady clock.
    const std::unique_lock lock(
        mutex_, std::chrono::system_clock::now() + (deadline - Deadline::clock::now()));
    if (!lock) fail(Code::deadline_exceeded, "another call has kept group {} busy", key_);
    // After a failure, some members may still have a failure to report, so the group is formed
    // anew.
    if (std::exchange(has_failed_, true)) {
      coordinator_ = core_->session().form_group(key_, members_, deadline);
    }
    Handles results = execute_all(ops, std::move(settings));
    has_failed_ = false;
    return results;
  }

 private:
  TensorHandle place(const TensorHandle& value, int rank) const {
    const Settings settings =
        Frame::current(*core_, {.device = devices_[rank], .placement = PlacementPolicy::silent});
    return execute_op(core_, settings, definition_of("Identity"), {value}, {}).at(0);
  }

  void add_member(const Context& context, const std::string& member) {
    const DeviceName name = DeviceName::parse(member);
    MemberSpec spec{core_->cluster()->peer_of(name)};
    const DeviceInfo device = name.type ? context.find_device(member) : context.cpu_beside(member);
    const DeviceName found = DeviceName::parse(device.name);
    if (name.type) spec.device = to_string(found.within_task());
    for (const MemberSpec& other : members_) {
      const bool overlaps = other.device == spec.device || other.device.empty() || !name.type;
      require(other.peer != spec.peer || !overlaps, "{} is listed twice", member);
    }
    members_.push_back(std::move(spec));
    devices_.push_back(device.name);
    executors_.emplace_back(context, Executor::Mode::async);
  }

  Handles execute_all(const std::vector<MemberOp>& ops, Settings settings) {
    std::stop_source all;
    const std::stop_callback forward(settings.stop, [&] { all.request_stop(); });
    settings.stop = all.get_token();
    Handles results;
    Status failure = attempt([&] {
      for (int rank = 0; rank < size(); ++rank) {
        const auto& [op, inputs, attributes] = ops[rank];
        const Settings own =
            settings.with({.device = devices_[rank], .executor = &executors_[rank]}, *core_);
        results.push_back(execute_op(core_, own, definition_of(op), inputs, attributes).at(0));
      }
    });
    // The ops enforce the deadline, and their errors name the stragglers, which a sync's cannot.
    const CallOptions sync_options{.timeout = settings.timeout + std::chrono::seconds(1)};
    for (const Executor& executor : executors_) {
      if (!failure.ok()) all.request_stop();
      Status status = attempt([&] { executor.sync(sync_options); });
      if (failure.ok()) failure = std::move(status);
    }
    if (!failure.ok()) throw Error(std::move(failure));
    return results;
  }

  std::shared_ptr<ContextCore> core_;
  int key_;
  std::vector<MemberSpec> members_;
  /// The full name of each member's device.
  std::vector<std::string> devices_;
  /// One executor for each member, because the members' ops must run at the same time.
  std::vector<Executor> executors_;

  std::timed_mutex mutex_;
  std::shared_ptr<void> coordinator_;
  bool has_failed_ = false;
};

Group::Group(Context& context, int key, const std::vector<std::string>& members, Timeout timeout)
    : parts_(std::make_shared<Parts>(context, key, members, timeout)) {}

Handles Group::all_reduce(const Handles& values, Reduction reduction,
                          const CallOptions& options) const {
  return parts_->run("CollectiveReduceV2", values, attributes_of(reduction), options);
}

Handles Group::broadcast(const TensorHandle& value, int root, const CallOptions& options) const {
  require(root >= 0 && root < parts_->size(), "rank {} is outside a group of {}", root,
          parts_->size());
  const Shape shape = value.shape();
  Parts::MemberOp receive{"CollectiveBcastRecvV2", parts_->keys(), {{"T", value.dtype()}}};
  receive.inputs.emplace_back(Tensor::from(Ints(shape.begin(), shape.end())));
  std::vector ops(parts_->size(), receive);
  ops[root] = parts_->op_with_input("CollectiveBcastSendV2", root, value);
  return parts_->run(ops, options);
}

Handles Group::all_gather(const Handles& values, const CallOptions& options) const {
  return parts_->run("CollectiveGatherV2", values, {}, options);
}

Handles Group::reduce_scatter(const Handles& values, Reduction reduction,
                              const CallOptions& options) const {
  return parts_->run("CollectiveReduceScatterV2", values, attributes_of(reduction), options);
}

Handles Group::all_to_all(const Handles& values, const CallOptions& options) const {
  return parts_->run("CollectiveAllToAllV2", values, {}, options);
}

void Group::barrier(const CallOptions& options) const {
  all_reduce(Handles(parts_->size(), Tensor::scalar(0)), Reduction::sum, options);
}

}  // namespace troupe
