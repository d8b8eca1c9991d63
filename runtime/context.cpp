#include "actors/waiting_caller.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/fail.hpp"
#include "runtime/context_core.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/internals.hpp"
#include "runtime/names.hpp"
#include "runtime/placement.hpp"
#include "runtime/remote/cluster.hpp"
#include "runtime/remote/remote_replica.hpp"

namespace troupe {
namespace {

/// Waits for a barrier in every executor, and throws the first failure that one ends with.
void pass_barriers(ContextCore& core, Job::Kind kind, const CallOptions& options) {
  const Call terms = core.new_call(Frame::current(core, options));
  std::vector<std::shared_ptr<WaitingCaller>> callers;
  const auto next_reply = [&] {
    return callers.emplace_back(std::make_shared<WaitingCaller>())->reply();
  };
  for (const JobQueuePtr& queue : core.queues()) {
    JobPtr barrier = barrier_job(kind, terms.deadline, terms.stop, next_reply());
    // An executor that was dropped may have exited meanwhile, with nothing left to wait for.
    if (!attempt([&] { queue->push(barrier); }).ok()) barrier->end({});
  }
  if (kind == Job::Kind::report) {
    for (const PeerPtr& peer : core.cluster()->peers_to_sync())
      sync_with(peer, terms, next_reply());
  }
  Status first_failure;
  for (const auto& caller : callers) {
    const Status status = attempt([&] { caller->wait(); });
    if (first_failure.ok()) first_failure = status;
  }
  if (!first_failure.ok()) throw Error(first_failure);
}

}  // namespace

Context::Context(const ContextOptions& options) : Context(Environment(), options) {}

Context::Context(const Environment& environment, const ContextOptions& options)
    : core_(std::make_shared<ContextCore>(environment, options)),
      executor_(*this, options.mode),
      rendezvous_(*this) {
  core_->set_rendezvous(Internals::shared(rendezvous_));
}

Context::~Context() {
  core_->close();
}

const Environment& Context::environment() const {
  return core_->environment();
}

std::vector<DeviceInfo> Context::devices() const {
  std::vector<DeviceInfo> all = environment().devices();
  for (const PeerPtr& peer : core_->cluster()->peers()) {
    if (!peer->lost()->has_tripped()) std::ranges::move(devices_of(*peer), std::back_inserter(all));
  }
  return all;
}

std::vector<std::string> Context::device_types() const {
  std::vector<std::string> types;
  for (const DevicePtr& device : by_priority(core_->host().services().devices)) {
    if (types.empty() || types.back() != device->name().type) types.push_back(*device->name().type);
  }
  return types;
}

DeviceInfo Context::find_device(std::string_view name) const {
  const DeviceName wanted = DeviceName::parse(name);
  if (const PeerPtr peer = core_->cluster()->peer_of(wanted)) {
    const std::vector<DeviceInfo> offered = devices_of(*peer);
    const auto found = std::ranges::find_if(offered, [&](const DeviceInfo& device) {
      return wanted.within_task().selects(DeviceName::parse(device.name));
    });
    require(found != offered.end(), "there is no device {}; there are: {}", name,
            list_names(offered));
    return *found;
  }
  const Devices& devices = core_->host().services().devices;
  return environment().device(troupe::find_device(devices, wanted)->full_name());
}

DeviceInfo Context::cpu_beside(std::string_view device) const {
  return find_device(DeviceName::parse(find_device(device).name).task_name());
}

bool Context::is_local(std::string_view device) const {
  return DeviceName::parse(device).is_local();
}

bool Context::has_kernel(std::string_view device, std::string_view op) const {
  require(is_local(device), "there is no device {} in this process", device);
  const DeviceName name = DeviceName::parse(find_device(device).name);
  return troupe::find_device(core_->host().services().devices, name)->knows(op);
}

PlacementPolicy Context::placement_policy() const {
  return Frame::current(*core_).placement;
}

MirroringPolicy Context::mirroring_policy() const {
  return Frame::current(*core_).mirroring;
}

void Context::sync(const CallOptions& options) {
  pass_barriers(*core_, Job::Kind::report, options);
}

void Context::clear_caches(const CallOptions& options) {
  pass_barriers(*core_, Job::Kind::barrier, options);
  core_->dispatcher()->cache()->clear();
}

KernelCacheStats Context::kernel_cache() const {
  return core_->dispatcher()->cache()->stats();
}

void Context::start_step() {
  core_->steps().start();
}

void Context::end_step() {
  core_->steps().end();
}

std::shared_ptr<StepContainer> Context::step_container() const {
  return core_->steps().container();
}

void Context::collect_metadata(bool is_on) {
  core_->set_collecting(is_on);
  if (!is_on) clear_metadata();
}

RunMetadata Context::metadata() const {
  return core_->is_collecting() ? core_->collector().metadata() : RunMetadata();
}

void Context::clear_metadata() {
  core_->collector().take();
}

}  // namespace troupe
