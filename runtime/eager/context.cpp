#include "actors/calls/requests.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/list_names.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"

namespace troupe {
namespace {

/// Waits for a barrier in every executor, and throws the first failure that one ends with.
void wait_for_barriers(const ContextImpl& context, QueuedCall::Kind kind,
                       const CallOptions& options) {
  const ResolvedOptions resolved = ScopeFrame::current(context, options);
  const TimePoint deadline = deadline_after(resolved.timeout);
  std::vector<Future<>> barriers;
  for (const ExecutorHandlePtr& executor : context.executors()) {
    barriers.push_back(executor->submit(kind, new_context(deadline, resolved.stop)));
  }
  Status first_failure;
  for (const Future<>& barrier : barriers) {
    Status status = wait_for(barrier);
    if (first_failure.ok()) first_failure = std::move(status);
  }
  throw_if_failed(std::move(first_failure));
}

}  // namespace

Context::Context(const ContextOptions& options) : Context(Environment(), options) {}

Context::Context(const Environment& environment, const ContextOptions& options)
    : context_(std::make_shared<ContextImpl>(environment, options)),
      executor_(*this, options.mode),
      rendezvous_(*this) {
  context_->set_rendezvous(Access::shared(rendezvous_));
}

Context::~Context() {
  context_->close();
}

const Environment& Context::environment() const {
  return context_->environment();
}

std::vector<DeviceInfo> Context::devices() const {
  std::vector<DeviceInfo> all = environment().devices();
  for (const RemoteTaskPtr& task : context_->cluster().tasks()) {
    if (!task->is_lost()) std::ranges::move(devices_of(*task), std::back_inserter(all));
  }
  return all;
}

std::vector<std::string> Context::device_types() const {
  std::vector<std::string> types;
  const std::vector<DeviceInfo> devices = environment().devices();
  for (const std::size_t i : by_priority(devices)) {
    if (types.empty() || types.back() != devices[i].type) types.push_back(devices[i].type);
  }
  return types;
}

DeviceInfo Context::find_device(std::string_view name) const {
  const DeviceName wanted = DeviceName::parse(name);
  if (const RemoteTaskPtr task = context_->cluster().task_of(wanted)) {
    const std::vector<DeviceInfo> offered = devices_of(*task);
    const auto found = std::ranges::find_if(offered, [&](const DeviceInfo& device) {
      return wanted.within_task().selects(DeviceName::parse(device.name));
    });
    require(found != offered.end(), "there is no device {}; there are: {}", name,
            list_names(offered));
    return *found;
  }
  const Devices& devices = context_->env().devices;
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
  return troupe::find_device(context_->env().devices, name)->knows(op);
}

PlacementPolicy Context::placement_policy() const {
  return ScopeFrame::current(*context_).placement;
}

MirroringPolicy Context::mirroring_policy() const {
  return ScopeFrame::current(*context_).mirroring;
}

void Context::sync(const CallOptions& options) {
  wait_for_barriers(*context_, QueuedCall::Kind::sync, options);
}

void Context::clear_caches(const CallOptions& options) {
  wait_for_barriers(*context_, QueuedCall::Kind::barrier, options);
  context_->dispatcher().cache()->clear();
}

KernelCacheStats Context::kernel_cache() const {
  const auto [size, hits, misses] = context_->dispatcher().cache()->stats();
  return {size, hits, misses};
}

void Context::start_step() {
  context_->start_step();
}

void Context::end_step() {
  context_->end_step();
}

std::shared_ptr<StepContainer> Context::step_container() const {
  const auto scope = context_->step_scope();
  return scope ? scope->container() : nullptr;
}

void Context::collect_metadata(bool is_on) {
  context_->set_collecting(is_on);
  if (!is_on) clear_metadata();
}

RunMetadata Context::metadata() const {
  return context_->is_collecting() ? context_->collector().metadata() : RunMetadata();
}

void Context::clear_metadata() {
  context_->collector().take();
}

}  // namespace troupe
