#include "runtime/training/node_worker_pool.hpp"

#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"
#include "runtime/training/share.hpp"

namespace troupe {
namespace {

constexpr int group_key = 1;

std::int64_t rows_in(const NamedTensors& batch) {
  return batch.begin()->second.shape()[0];
}

void check_batch(const NamedTensors& batch) {
  require(!batch.empty(), "it has no inputs");
  const auto& [first_name, first] = *batch.begin();
  for (const auto& [name, tensor] : batch) {
    require(tensor.shape().rank() > 0 && tensor.shape()[0] > 0, "'{}' has no rows", name);
    require(tensor.shape()[0] == first.shape()[0], "'{}' has {} rows, but '{}' has {}", name,
            tensor.shape()[0], first_name, first.shape()[0]);
  }
}

}  // namespace

NodeWorkerPool::NodeWorkerPool(const Environment& environment, ElasticStep step,
                               TrainerOptions options)
    : environment_(environment),
      step_(std::move(step)),
      options_(std::move(options)),
      epoch_(std::in_place, environment, options_),
      prober_(environment, options_.nodes, options_.environment.peer_timeout) {}

void NodeWorkerPool::add_worker(const std::string& node, const TrainingState& state) {
  Context& context = epoch_->context;
  const Timeout timeout = std::min(options_.timeout, options_.environment.peer_timeout);
  const std::string task = node.empty() ? "" : context.connect(node, timeout);
  const std::string separator = task.empty() || options_.device.empty() ? "" : "/";
  const Model model(context, step_.model(state), task + separator + options_.device,
                    options_.timeout);
  epoch_->members.push_back({task, model, model.signature(step_.signature().name)});
}

void NodeWorkerPool::form_group() {
  if (epoch_->members.size() == 1) return;
  std::vector<std::string> tasks;
  for (const Member& member : epoch_->members) tasks.push_back(member.task);
  epoch_->group.emplace(epoch_->context, group_key, tasks, options_.timeout);
}

const NamedTensors& NodeWorkerPool::batch_of(std::int64_t step) {
  if (const auto found = batches_.find(step); found != batches_.end()) return found->second;
  NamedTensors batch = options_.batch(step);
  with_context(fmt::format("the batch of step {}", step), [&] { check_batch(batch); });
  return batches_[step] = std::move(batch);
}

void NodeWorkerPool::start(std::int64_t step) {
  const NamedTensors& batch = batch_of(step);
  const int size = static_cast<int>(epoch_->members.size());
  for (int rank = 0; rank < size; ++rank) {
    const Share share = share_of(rows_in(batch), rank, size);
    NamedTensors inputs = inputs_for(share);
    for (const TensorSpec& spec : step_.signature().inputs) {
      if (spec.name == "group_size") inputs[spec.name] = Tensor::scalar(size);
      if (spec.name == "group_key") inputs[spec.name] = Tensor::scalar(group_key);
    }
    for (const auto& [name, tensor] : batch) {
      inputs[name] = tensor.rows(share.first, std::max<std::int64_t>(share.rows, 1));
    }
    epoch_->calls[step].push_back(epoch_->members[rank].step.enqueue(inputs));
  }
}

void NodeWorkerPool::await(std::int64_t step) {
  Pending::wait_all(epoch_->calls.at(step));
}

TrainingStep NodeWorkerPool::pop_result(std::int64_t step) {
  const std::vector<Pending>& calls = epoch_->calls.at(step);
  TrainingStep applied{.number = step};
  for (int rank = 0; rank < std::ssize(calls); ++rank) {
    TrainingStep::Share& share = applied.shares.emplace_back();
    share.rows = share_of(rows_in(batches_.at(step)), rank, std::ssize(calls)).rows;
    catch_status([&] { share.outputs = calls[rank].get(); });
  }
  if (options_.collects_metadata) {
    applied.metadata = Access::context(epoch_->context)->collector().take();
  }
  epoch_->calls.erase(step);
  batches_.erase(step);
  return applied;
}

void NodeWorkerPool::abort_epoch() {
  // In reverse, so that no step can start in the place of one that was cancelled.
  for (auto step = epoch_->calls.rbegin(); step != epoch_->calls.rend(); ++step) {
    for (const Pending& call : step->second) call.cancel();
  }
  epoch_->group.reset();
  for (const auto& [step, calls] : epoch_->calls) {
    for (const Pending& call : calls) catch_status([&] { call.get(); });
  }
}

std::int64_t NodeWorkerPool::last_committed_step(int rank) {
  const Function read = epoch_->members.at(rank).model.signature(ElasticStep::counter_signature);
  return read({}).at(ElasticStep::counter_signature).values<std::int64_t>()[0];
}

TrainingState NodeWorkerPool::fetch(int rank) {
  return ElasticStep::state_of(epoch_->members.at(rank).model.variables(options_.timeout));
}

void NodeWorkerPool::reset() {
  epoch_.emplace(environment_, options_);
}

void NodeWorkerPool::start_probing(const std::string& node, Timeout pause) {
  if (!node.empty()) prober_.start_probing(node, pause);
}

std::vector<std::string> NodeWorkerPool::take_reachable(Timeout timeout,
                                                        const std::stop_token& stop) {
  return prober_.take_reachable(timeout, stop);
}

}  // namespace troupe
