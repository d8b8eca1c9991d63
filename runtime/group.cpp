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

/// Calls take turns, so they need only one. It is far from those that models use.
constexpr int instance_key = std::numeric_limits<int>::min();

Attributes attributes_of(Reduction reduction) {
  const ReductionTerms terms = terms_of(reduction);
  return {{"merge_op", terms.merge_op}, {"final_op", terms.averaged ? "Div" : "Id"}};
}

}  // namespace

class Group::Parts {
 public:
  /// What one member executes.
  struct Share {
    const char* op;
    Handles inputs;
    Attributes attributes;
  };

  Parts(const Context& context, int key, const std::vector<std::string>& members, Timeout timeout)
      : core_(Internals::core(context)), key_(key) {
    require(!members.empty(), "a group needs a member");
    require(members.size() <= Collective::max_group_size, "a group has at most {} members",
            Collective::max_group_size);
    for (const std::string& member : members) invite(context, member);
    coordinator_ = core_->session().form_group(key_, guests_, deadline_after(timeout));
  }

  int size() const { return static_cast<int>(guests_.size()); }
  Handles keys() const { return {size(), key_, instance_key}; }

  Share giving(const char* op, int rank, const TensorHandle& value,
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
    std::vector<Share> shares;
    for (int rank = 0; rank < size(); ++rank) {
      require(type_of(values[rank]) == type_of(values[0]), "rank {} has {}, but rank 0 has {}",
              rank, to_string(type_of(values[rank])), to_string(type_of(values[0])));
      shares.push_back(giving(op, rank, values[rank], attributes));
    }
    return run(shares, options);
  }

  Handles run(const std::vector<Share>& shares, const CallOptions& options) {
    Settings settings = Frame::current(*core_, options);
    require(settings.trace == nullptr, "a group's calls cannot be traced, but collective ops can");
    const Deadline deadline = deadline_after(settings.timeout);
    // ThreadSanitizer does not know the lock that takes a steady clock.
    const std::unique_lock turn(
        mutex_, std::chrono::system_clock::now() + (deadline - Deadline::clock::now()));
    if (!turn) fail(Code::deadline_exceeded, "another call has kept group {} busy", key_);
    // After a failure some members may have another still to come, so they all start afresh.
    if (std::exchange(has_failed_, true)) {
      coordinator_ = core_->session().form_group(key_, guests_, deadline);
    }
    Handles results = execute_all(shares, std::move(settings));
    has_failed_ = false;
    return results;
  }

 private:
  TensorHandle place(const TensorHandle& value, int rank) const {
    const Settings settings =
        Frame::current(*core_, {.device = devices_[rank], .placement = PlacementPolicy::silent});
    return execute_op(core_, settings, definition_of("Identity"), {value}, {}).at(0);
  }

  void invite(const Context& context, const std::string& member) {
    const DeviceName name = DeviceName::parse(member);
    Guest guest{core_->cluster()->peer_of(name)};
    const DeviceInfo device = name.type ? context.find_device(member) : context.cpu_beside(member);
    const DeviceName found = DeviceName::parse(device.name);
    if (name.type) guest.device = to_string(found.within_task());
    for (const Guest& other : guests_) {
      const bool overlaps = other.device == guest.device || other.device.empty() || !name.type;
      require(other.peer != guest.peer || !overlaps, "{} is listed twice", member);
    }
    guests_.push_back(std::move(guest));
    devices_.push_back(device.name);
    executors_.emplace_back(context, Executor::Mode::async);
  }

  Handles execute_all(const std::vector<Share>& shares, Settings settings) {
    std::stop_source all;
    const std::stop_callback forward(settings.stop, [&] { all.request_stop(); });
    settings.stop = all.get_token();
    Handles results;
    Status failure = attempt([&] {
      for (int rank = 0; rank < size(); ++rank) {
        const auto& [op, inputs, attributes] = shares[rank];
        const Settings own =
            settings.with({.device = devices_[rank], .executor = &executors_[rank]}, *core_);
        results.push_back(execute_op(core_, own, definition_of(op), inputs, attributes).at(0));
      }
    });
    // The ops keep the deadline, and say more about it than a sync can.
    const CallOptions patient{.timeout = settings.timeout + std::chrono::seconds(1)};
    for (const Executor& executor : executors_) {
      if (!failure.ok()) all.request_stop();
      Status status = attempt([&] { executor.sync(patient); });
      if (failure.ok()) failure = std::move(status);
    }
    if (!failure.ok()) throw Error(std::move(failure));
    return results;
  }

  std::shared_ptr<ContextCore> core_;
  int key_;
  std::vector<Guest> guests_;
  /// The full name of the device that acts for each.
  std::vector<std::string> devices_;
  /// Members must not wait for each other's turn, so each has its own.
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
  Parts::Share receive{"CollectiveBcastRecvV2", parts_->keys(), {{"T", value.dtype()}}};
  receive.inputs.emplace_back(Tensor::from(Ints(shape.begin(), shape.end())));
  std::vector shares(parts_->size(), receive);
  shares[root] = parts_->giving("CollectiveBcastSendV2", root, value);
  return parts_->run(shares, options);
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
