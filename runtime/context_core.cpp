#include "runtime/context_core.hpp"

#include "devices/plan/execute/metadata_collector.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/cluster.hpp"

namespace troupe {

ContextCore::ContextCore(Environment environment, const ContextOptions& options)
    : environment_(std::move(environment)),
      session_(std::make_shared<SessionHandle>(host())),
      cluster_(std::make_shared<Cluster>(session_, options)),
      dispatcher_(std::make_shared<Dispatcher>(host().services().placement({}), options)),
      collector_(std::make_shared<MetadataCollector>()) {
  defaults_ = defaults_.with(
      {.timeout = options.timeout, .placement = options.placement, .mirroring = options.mirroring},
      *this);
}

Host& ContextCore::host() const {
  return Internals::host(environment_);
}

Call ContextCore::new_call(const Settings& settings) {
  return {.id = next_id(),
          .deadline = deadline_after(settings.timeout),
          .stop = settings.stop,
          .container = settings.container ? settings.container : steps_.lease(),
          .rendezvous = settings.rendezvous,
          .collector = is_collecting() ? collector_ : nullptr};
}

JobQueuePtr ContextCore::open_queue(Executor::Mode mode) {
  JobQueuePtr queue = session_->open_queue();
  const std::scoped_lock lock(mutex_);
  std::erase_if(queues_, [](const auto& each) { return each.expired(); });
  queues_.push_back(queue);
  if (!defaults_.queue) {
    defaults_.queue = queue;
    defaults_.is_async = mode == Executor::Mode::async;
  }
  return queue;
}

std::vector<JobQueuePtr> ContextCore::queues() const {
  const std::scoped_lock lock(mutex_);
  std::vector<JobQueuePtr> all;
  for (const auto& each : queues_) {
    if (JobQueuePtr queue = each.lock()) all.push_back(std::move(queue));
  }
  return all;
}

void ContextCore::close() {
  const Status reason{Code::cancelled, "the context was destroyed"};
  for (const JobQueuePtr& queue : queues()) queue->shut_down(reason);
  cluster_->close(reason);
  session_->close(reason);
  dispatcher_->cache()->clear();
}

}  // namespace troupe
