// The methods of Context that manage its cluster.
#include "runtime/distributed/context_cluster.hpp"

#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"

namespace troupe {
namespace {

RemoteTaskPtr connected_task(const ContextImpl& context, std::string_view name) {
  RemoteTaskPtr task = context.cluster().task_of(DeviceName::parse(name));
  require(task != nullptr, "'{}' is not a connected node", name);
  return task;
}

}  // namespace

void set_tasks(Context& context, const std::map<std::string, std::map<int, std::string>>& jobs,
               Timeout timeout) {
  const TimePoint deadline = deadline_after(timeout);
  std::vector<std::pair<std::string, Address>> members;
  for (const auto& [job, addresses] : jobs) {
    require(DeviceName::parse("/job:" + job) == DeviceName{job} && job != "localhost",
            "'{}' cannot name a job", job);
    for (const auto& [index, address] : addresses) {
      members.emplace_back(to_string(DeviceName{.job = job, .task = index}),
                           Address::parse(address));
    }
  }
  context.close_cluster(timeout);
  const std::shared_ptr<ContextImpl>& impl = Access::context(context);
  Cluster& cluster = impl->cluster();
  try {
    for (const auto& member : members) {
      retry_while_unavailable(deadline, [&] {
        cluster.connect(impl->session().actor, member.first, member.second, deadline);
      });
    }
  } catch (...) {
    cluster.close({Code::aborted, "the cluster could not be formed"});
    throw;
  }
}

void Context::set_cluster(const ClusterSpec& spec, Timeout timeout) {
  std::map<std::string, std::map<int, std::string>> jobs;
  for (const auto& [job, addresses] : spec) {
    std::map<int, std::string>& tasks = jobs[job];
    for (int i = 0; i < std::ssize(addresses); ++i) tasks[i] = addresses[i];
  }
  set_tasks(*this, jobs, timeout);
}

void Context::close_cluster(Timeout timeout) {
  deadline_after(timeout);
  // Failed calls report their own errors, and closing the cluster ends the late ones.
  catch_status([&] { sync({.timeout = timeout}); });
  context_->cluster().close({Code::aborted, "the cluster was closed"});
  context_->release_lost_executors();
  context_->dispatcher().cache()->clear();
}

std::string Context::connect(std::string_view address, Timeout timeout) {
  return context_->cluster()
      .add_worker(context_->session().actor, Address::parse(address), deadline_after(timeout))
      ->task();
}

void Context::reconnect(std::string_view task, Timeout timeout) {
  const TimePoint deadline = deadline_after(timeout);
  const RemoteTaskPtr old = connected_task(*context_, task);
  old->close({Code::aborted, old->name() + " is being connected again"});
  context_->release_lost_executors();
  const RemoteTaskPtr fresh =
      context_->cluster().connect(context_->session().actor, old->task(), old->address(), deadline);
  const bool has_restarted = fresh->devices()[0].incarnation != old->devices()[0].incarnation;
  old->replace_loss(
      {Code::aborted, fmt::format("{} has {}, and what it held before is gone", old->name(),
                                  has_restarted ? "restarted" : "a new session")});
}

void Context::disconnect(std::string_view task) {
  context_->cluster().disconnect(connected_task(*context_, task));
  context_->release_lost_executors();
}

std::vector<std::string> Context::tasks() const {
  std::vector<std::string> names;
  for (const RemoteTaskPtr& task : context_->cluster().tasks()) names.push_back(task->task());
  return names;
}

std::uint64_t Context::cluster_id() const {
  return context_->cluster().id();
}

}  // namespace troupe
