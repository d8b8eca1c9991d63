// Connects a context to the nodes that a ServerDef lists.

#include "actors/rpc/cluster.hpp"

#include "actors/support/wait.hpp"
#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/config.hpp"
#include "runtime/c_api/eager/context.hpp"

namespace troupe::c_api {
namespace {

struct ClusterMembers {
  DeviceName own_task;
  /// The other tasks, by the runtime's names for them.
  std::map<std::string, Address> nodes;
};

ClusterMembers members_of_server(const void* proto, std::size_t length) {
  schema::ServerDef server;
  parse_argument(proto, length, server, "the ServerDef");
  ClusterMembers members{{server.job_name(), 0, server.task_index()}};
  bool has_own_task = false;
  for (const schema::ServerDef::Job& job : server.cluster().job()) {
    require(DeviceName::parse("/job:" + job.name()) == DeviceName{job.name()},
            "'{}' cannot name a job", job.name());
    for (const auto& [index, address] : job.tasks()) {
      const DeviceName task{job.name(), 0, index};
      if (task == members.own_task) {
        has_own_task = true;
        continue;
      }
      require(index >= 0 && !task.is_local(), "{} cannot name a node", to_string(task));
      require(members.nodes.emplace(task.task_name(), Address::parse(address)).second,
              "the cluster has {} twice", to_string(task));
    }
  }
  require(has_own_task, "the cluster lacks the ServerDef's own task, {}",
          to_string(members.own_task));
  return members;
}

/// Connects the nodes that are not connected yet, and disconnects all others.
void join_cluster(TFE_Context& context, const ClusterMembers& members, Timeout timeout) {
  const TimePoint deadline = deadline_after(timeout);
  Cluster& cluster = context.impl()->cluster();
  for (const RemoteTaskPtr& task : cluster.tasks()) {
    const auto wanted = members.nodes.find(task->task());
    if (task->is_lost() || wanted == members.nodes.end() || wanted->second != task->address()) {
      context.context.disconnect(task->task());
    }
  }
  for (const auto& node : members.nodes) {
    if (cluster.find(node.first)) continue;
    retry_while_unavailable(deadline, [&] {
      cluster.connect(context.impl()->session().actor, node.first, node.second, deadline);
    });
  }
}

void set_own_task(TFE_Context& context, std::optional<DeviceName> task) {
  context.devices.set_own_task(std::move(task));
  // The devices of their nodes were resolved for the earlier cluster.
  context.impl()->functions().forget_imports();
}

}  // namespace
}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

void TFE_ContextSetServerDef(TFE_Context* context, int keep_alive_seconds, const void* proto,
                             size_t length, TF_Status* status) {
  TFE_ContextSetServerDefWithTimeout(context, keep_alive_seconds, proto, length, 0, status, false);
}

void TFE_ContextSetServerDefWithTimeout(TFE_Context* context, int /*keep_alive_seconds*/,
                                        const void* proto, size_t length, int64_t timeout_in_ms,
                                        TF_Status* status, bool /*clear_existing_contexts*/) {
  report_to(status, [&] {
    const ClusterMembers members = members_of_server(proto, length);
    const Timeout timeout = timeout_from(timeout_in_ms, connect_timeout);
    non_null(context, "context").context.close_cluster(timeout);
    const Status outcome = catch_status([&] { join_cluster(*context, members, timeout); });
    if (!outcome.ok()) context->context.close_cluster(timeout);
    set_own_task(*context, outcome.ok() ? std::optional(members.own_task) : std::nullopt);
    throw_if_failed(outcome);
  });
}

void TFE_ContextUpdateServerDef(TFE_Context* context, int keep_alive_seconds, const void* proto,
                                size_t length, TF_Status* status) {
  TFE_ContextUpdateServerDefWithTimeout(context, keep_alive_seconds, proto, length, 0, status);
}

void TFE_ContextUpdateServerDefWithTimeout(TFE_Context* context, int /*keep_alive_seconds*/,
                                           const void* proto, size_t length, int64_t timeout_in_ms,
                                           TF_Status* status) {
  report_to(status, [&] {
    const ClusterMembers members = members_of_server(proto, length);
    require(non_null(context, "context").devices.own_task().has_value(),
            "the context has no ServerDef to update");
    const Timeout timeout = timeout_from(timeout_in_ms, connect_timeout);
    // The ops that are queued for a task must not reach its successor. They keep their failures.
    context->context.clear_caches({.timeout = timeout});
    const Status outcome = catch_status([&] { join_cluster(*context, members, timeout); });
    set_own_task(*context, members.own_task);
    throw_if_failed(outcome);
  });
}

bool TFE_ContextCheckAlive(TFE_Context* context, const char* task, TF_Status* status) {
  return report_to(status, [&] {
    DeviceNames& devices = non_null(context, "context").devices;
    require(devices.own_task().has_value(), "the context has no ServerDef");
    const DeviceName name = DeviceName::parse(devices.request(&non_null(task, "task"))->target);
    const RemoteTaskPtr node = context->impl()->cluster().task_of(name);
    return node == nullptr || !node->is_lost();
  });
}
