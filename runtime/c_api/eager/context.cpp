#include "runtime/c_api/eager/context.hpp"

#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/config.hpp"
#include "runtime/c_api/core/device_list.hpp"
#include "runtime/c_api/files/file_ops.hpp"

struct TFE_ContextOptions {
  troupe::schema::Config config;
  bool is_async = false;
  int policy = TFE_DEVICE_PLACEMENT_SILENT;
};

namespace troupe::c_api {
namespace {

// An op is compiled for each shape, and clients such as tfjs-node run whole models op by op. A
// small kernel takes about 8 KiB.
constexpr std::size_t max_cached_kernels = 4096;

std::uint64_t thread_serial() {
  thread_local const std::uint64_t serial = next_id();
  return serial;
}

PlacementPolicy placement_policy_from(int policy) {
  require(
      policy >= TFE_DEVICE_PLACEMENT_EXPLICIT && policy <= TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32,
      "{} is not a placement policy", policy);
  return static_cast<PlacementPolicy>(policy);
}

/// Gives the devices of a function's nodes the runtime's names. With soft placement, a node whose
/// device is absent runs where its call does.
void resolve_node_devices(TFE_Context& context, Graph& graph) {
  for (GraphNode& node : graph.nodes) {
    if (node.device.empty()) continue;
    with_context(describe(node), [&] {
      const DeviceRequestPtr request = context.devices.request(node.device);
      // A name without a task means a device of the task that the call goes to.
      if (task_of(node.device).empty() && (request->exists || context.devices.own_task())) return;
      if (!request->exists && !context.is_soft) context.context.find_device(request->target);
      node.device = request->exists ? request->target : "";
    });
  }
}

void change_thread_settings(TFE_Context& context, const SharedExecutorPtr& executor,
                            const CallOptions& options) {
  const ThreadSettings& old = context.threads.current();
  context.threads.set_current(
      {executor ? executor : old.executor, old.options.with(options, *context.impl())});
}

}  // namespace

ThreadSettingsTable::ThreadSettingsTable(const Context& context)
    : defaults_{std::make_shared<SharedExecutor>(context.default_executor()),
                Access::context(context)->defaults()} {}

const ThreadSettings& ThreadSettingsTable::look_up() const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(std::this_thread::get_id());
  const bool is_own = found != entries_.end() && found->second.serial == thread_serial();
  return is_own ? found->second.settings : defaults_;
}

void ThreadSettingsTable::set_current(ThreadSettings settings) {
  Entry entry{thread_serial(), std::move(settings)};
  const std::scoped_lock lock(mutex_);
  std::swap(entries_[std::this_thread::get_id()], entry);
  is_used_ = true;
}

std::vector<SharedExecutorPtr> ThreadSettingsTable::executors() const {
  std::vector all{defaults_.executor};
  const std::scoped_lock lock(mutex_);
  for (const auto& [thread, entry] : entries_) all.push_back(entry.settings.executor);
  return all;
}

}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

TFE_ContextOptions* TFE_NewContextOptions() {
  return new (std::nothrow) TFE_ContextOptions;
}

void TFE_DeleteContextOptions(TFE_ContextOptions* options) {
  delete options;
}

void TFE_ContextOptionsSetConfig(TFE_ContextOptions* options, const void* proto, size_t length,
                                 TF_Status* status) {
  report_to(status, [&] {
    parse_argument(proto, length, non_null(options, "set of options").config, "the ConfigProto");
  });
}

void TFE_ContextOptionsSetAsync(TFE_ContextOptions* options, unsigned char enable) {
  if (options != nullptr) options->is_async = enable != 0;
}

void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions* options,
                                                TFE_ContextDevicePlacementPolicy policy) {
  if (options != nullptr) options->policy = policy;
}

TFE_Context* TFE_NewContext(const TFE_ContextOptions* options, TF_Status* status) {
  return report_to(status, [&] {
    const schema::Config& config = non_null(options, "set of options").config;
    const ContextOptions settings{
        .mode = options->is_async ? Executor::Mode::async : Executor::Mode::sync,
        .timeout = timeout_from(config.operation_timeout_in_ms()),
        .placement = placement_policy_from(options->policy),
        .soft_placement = true,
        .kernel_cache_size = max_cached_kernels};
    ContextPtr made = make_counted<TFE_Context>(environment_for(config), settings);
    made->impl()->functions().set_preparation([&context = *made](Graph graph) {
      resolve_node_devices(context, graph);
      require_supported_with_file_ops(graph);
      return with_file_ops(std::move(graph));
    });
    made->is_soft = config.allow_soft_placement();
    return made.detach();
  });
}

void TFE_DeleteContext(TFE_Context* context) {
  if (context == nullptr || !context->process.is_current()) return;
  const ContextPtr last_of_program(context, false);
  report_to(nullptr, [&] { context->context.sync(); });
  report_to(nullptr, [&] { context->impl()->close(); });
}

TF_DeviceList* TFE_ContextListDevices(TFE_Context* context, TF_Status* status) {
  return report_to(status, [&] {
    std::vector<DeviceInfo> devices = non_null(context, "context").context.devices();
    for (DeviceInfo& device : devices) device.name = context->devices.shown(device.name);
    return new TF_DeviceList{std::move(devices)};
  });
}

void TFE_ContextClearCaches(TFE_Context* context) {
  report_to(nullptr, [&] { non_null(context, "context").context.clear_caches(); });
}

void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context* context,
                                                    TFE_ContextDevicePlacementPolicy policy) {
  report_to(nullptr, [&] {
    change_thread_settings(non_null(context, "context"), nullptr,
                           {.placement = placement_policy_from(policy)});
  });
}

TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context* context) {
  if (context == nullptr) return TFE_DEVICE_PLACEMENT_SILENT;
  return static_cast<TFE_ContextDevicePlacementPolicy>(
      context->threads.current().options.placement);
}

void TFE_ContextSetSoftDevicePlacement(TFE_Context* context, unsigned char enable,
                                       TF_Status* status) {
  report_to(status, [&] { non_null(context, "context").is_soft = enable != 0; });
}

void TFE_ContextStartStep(TFE_Context* context) {
  report_to(nullptr, [&] { non_null(context, "context").context.start_step(); });
}

void TFE_ContextEndStep(TFE_Context* context) {
  report_to(nullptr, [&] { non_null(context, "context").context.end_step(); });
}

void TFE_ContextEnableRunMetadata(TFE_Context* /*context*/) {}

void TFE_ContextDisableRunMetadata(TFE_Context* /*context*/) {}

void TFE_ContextExportRunMetadata(TFE_Context* /*context*/, TF_Buffer* /*metadata*/,
                                  TF_Status* status) {
  report_to(status,
            [] { fail(Code::unimplemented, "TFE_ContextExportRunMetadata is not implemented"); });
}

void TFE_ContextSetExecutorForThread(TFE_Context* context, TFE_Executor* executor) {
  report_to(nullptr, [&] {
    const SharedExecutorPtr& shared = non_null(executor, "executor").shared;
    const Executor own = shared->executor_in(non_null(context, "context").context);
    change_thread_settings(*context, shared, {.executor = &own});
  });
}

TFE_Executor* TFE_ContextGetExecutorForThread(TFE_Context* context) {
  return report_to(nullptr, [&] {
    return new TFE_Executor{non_null(context, "context").threads.current().executor};
  });
}

void TFE_ContextAsyncWait(TFE_Context* context, TF_Status* status) {
  report_to(status, [&] {
    Context& runtime = non_null(context, "context").context;
    Status first = catch_status([&] { runtime.sync(); });
    for (const SharedExecutorPtr& executor : context->threads.executors()) {
      if (Status kept = executor->take_failure(); !kept.ok()) first = std::move(kept);
    }
    throw_if_failed(std::move(first));
  });
}
