#include "runtime/context_core.hpp"

#include "actors/waiting_caller.hpp"
#include "devices/plan/recorder.hpp"
#include "messages/fail.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/internals.hpp"

namespace troupe {

ContextCore::ContextCore(Environment environment, const ContextOptions& options)
    : environment_(std::move(environment)),
      session_(host()),
      dispatcher_(std::make_shared<Dispatcher>(host().services().placement({}), options)),
      recorder_(std::make_shared<Recorder>()) {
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
          .recorder = is_collecting() ? recorder_ : nullptr};
}

JobQueuePtr ContextCore::open_queue(Executor::Mode mode) {
  JobQueuePtr queue = session_.open_queue();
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
  session_.close(reason);
  dispatcher_->cache()->clear();
}

std::string ContextCore::connect(const Address& address, Deadline deadline) {
  const std::scoped_lock one_at_a_time(connecting_);
  const std::string task = fmt::format("/job:worker/task:{}", peers().size());
  auto peer =
      session_.connect(address, fmt::format("{} at {}", task, to_string(address)), deadline);
  const std::scoped_lock lock(mutex_);
  peers_.push_back(std::move(peer));
  return task;
}

Peer* ContextCore::peer_of(const DeviceName& name) const {
  if (name.is_local()) return nullptr;
  const std::scoped_lock lock(mutex_);
  const std::size_t task = name.task.value_or(0);
  require(DeviceName{name.job, name.replica}.selects({"worker", 0}) && task < peers_.size(),
          "there is no device {}: {} tasks of job 'worker' are connected", to_string(name),
          peers_.size());
  return peers_[task].get();
}

std::vector<Peer*> ContextCore::peers() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Peer*> all;
  for (const auto& peer : peers_) all.push_back(peer.get());
  return all;
}

Parcel ContextCore::ask(Peer& peer, Order& order, Parcel parcel, Deadline deadline) {
  const auto caller = std::make_shared<WaitingCaller>();
  order.id = next_id();
  peer.send(order, std::move(parcel), {.deadline = deadline, .reply = caller->reply()});
  return caller->wait().answer;
}

}  // namespace troupe
