#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/call_options.hpp"
#include "runtime/core/local_node.hpp"
#include "runtime/training/batches.hpp"
#include "runtime/training/elastic_step.hpp"
#include "runtime/training/training_worker_impl.hpp"

namespace troupe {

TrainingWorker::TrainingWorker(const Node& node, const SavedModel& saved,
                               TrainingWorkerOptions options)
    : impl_(std::make_unique<Impl>(Impl{
          node.environment(), saved,
          to_string(Address::parse(options.address.empty() ? node.address() : options.address))})) {
  require(!options.identity.empty(), "a training worker needs its job's identity");
  TrainerHost& host = *impl_->host;
  host.identity = std::move(options.identity);
  host.reader = impl_->reader;
  if (options.rows) {
    host.rows = [read = std::move(options.rows), signature = saved.signature(options.signature)](
                    std::int64_t step, std::int64_t first, std::int64_t count) {
      return conformed_rows(signature, read(step, first, count), count);
    };
  }
  host.evaluation_rows = [saved, read = std::move(options.evaluation_rows),
                          name = options.evaluation_signature](std::int64_t first,
                                                               std::int64_t count) {
    require(read != nullptr, "the worker has no rows to evaluate");
    return conformed_rows(saved.signature(name), read(first, count), count);
  };
  const auto started = Promise<TrainerActor>::make();
  const Future<TrainerActor> trainer = started.future();
  send_inline(Access::node(impl_->environment).actor(), HostTrainer{impl_->host, started});
  throw_if_failed(wait_for(trainer, {deadline_after(default_timeout)}));
  impl_->trainer = trainer.take();
}

TrainingWorker::~TrainingWorker() {
  end_actor(impl_->trainer, {Code::cancelled, "its worker has been destroyed"});
  // The application's readers may not outlive this.
  impl_->reader->stop();
}

std::string TrainingWorker::address() const {
  return impl_->address;
}

TrainingWorker::Standing TrainingWorker::standing() const {
  const auto [has_coordinator, term, version, end] = impl_->host->standing();
  return {has_coordinator && !end, term,
          version.exists() ? std::optional(version.step) : std::nullopt, end};
}

TrainingState TrainingWorker::state(Timeout timeout) const {
  auto promise = Promise<Snapshot>::make();
  const Future<Snapshot> snapshot = promise.future();
  send_inline(impl_->trainer, ReadSnapshot{std::move(promise)});
  throw_if_failed(wait_for(snapshot, {deadline_after(timeout)}));
  return state_of(snapshot.take(), impl_->saved);
}

void TrainingWorker::request_stop() const {
  send_inline(impl_->trainer, RequestStop{});
}

}  // namespace troupe
