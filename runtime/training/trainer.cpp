#include "troupe/trainer.hpp"

#include <algorithm>

#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/local_devices.hpp"
#include "runtime/training/divergence.hpp"
#include "runtime/training/elastic_coordinator.hpp"
#include "runtime/training/join_listener.hpp"
#include "runtime/training/node_worker_pool.hpp"
#include "troupe/node.hpp"

namespace troupe {
namespace {

TrainerOptions checked(TrainerOptions options, const Signature& signature) {
  const std::vector<std::string>& nodes = options.nodes;
  require(options.batch != nullptr, "a trainer needs a source of batches");
  require(options.steps_done >= 0, "steps_done must not be negative, got {}", options.steps_done);
  require(nodes.size() <= NodeProber::max_nodes, "a job has {} nodes at most",
          NodeProber::max_nodes);
  for (const std::string& node : nodes) {
    Address::parse(node);
    require(std::ranges::count(nodes, node) == 1, "{} is listed twice", node);
  }
  const bool is_open = !options.listen.empty();
  require((nodes.size() <= 1 && !is_open) ||
              std::ranges::count(signature.ops, "CollectiveReduceV2") > 0,
          "signature '{}' has no collective, so it trains on one worker only", signature.name);
  if (nodes.empty() && !is_open) options.nodes.emplace_back();
  const std::size_t most = is_open ? NodeProber::max_nodes : nodes.size();
  require(options.min_members >= 1 && std::cmp_less_equal(options.min_members, most),
          "the least number of members must be from 1 to {}, got {}", most, options.min_members);
  return options;
}

LocalNode::Options coordinator_options(const TrainerOptions& options) {
  LocalNode::Options host = local_node_options(options.environment);
  host.network.admits_other_users = host.network.connects_to_other_users = options.insecure;
  if (options.listen.empty()) return host;
  host.network.listen = listening_address(options.listen, options.insecure, options.environment);
  // A shell connects to a job as it does to any node.
  host.weight_cache = NodeOptions().weight_cache;
  return host;
}

}  // namespace

struct Trainer::Impl {
  Impl(const SavedModel& model, const TrainerOptions& options, const LocalNode::Options& place)
      : saved(model),
        host(std::make_shared<LocalNode>(place)),
        pool(Access::make<Environment>(host), ElasticStep(model, options), options),
        coordinator(pool, options, pool.step().initial_variables()) {
    if (!place.network.listen) return;
    address = to_string(Address{place.network.listen->host, host->env()->transport->port()});
    join_listener.emplace(*host->env()->transport,
                          [this](const std::string& node) { pool.prober().offer(node); });
  }

  /// A step may also make variables of its own, which no checkpoint has a place for.
  NamedTensors in_checkpoint(NamedTensors variables) const {
    std::erase_if(variables, [&](const auto& it) { return !saved.variables().contains(it.first); });
    return variables;
  }

  SavedModel saved;
  std::shared_ptr<LocalNode> host;
  NodeWorkerPool pool;
  ElasticCoordinator coordinator;
  std::string address;
  std::optional<JoinListener> join_listener;
};

Trainer::Trainer(const SavedModel& saved, const TrainerOptions& options)
    : impl_(std::make_unique<Impl>(saved, checked(options, saved.signature(options.signature)),
                                   coordinator_options(options))) {}

Trainer::~Trainer() = default;

std::string Trainer::address() const {
  return impl_->address;
}

void Trainer::train_until(std::int64_t step, const std::stop_token& stop) {
  impl_->coordinator.run_until(step, stop);
}

std::int64_t Trainer::steps_done() const {
  return impl_->coordinator.applied();
}

NamedTensors Trainer::variables() {
  return impl_->in_checkpoint(impl_->coordinator.state().variables);
}

std::vector<std::int64_t> Trainer::random_streams() {
  return impl_->pool.step().random_streams(impl_->coordinator.state());
}

std::vector<std::string> Trainer::members() const {
  return impl_->coordinator.members();
}

NamedTensors Trainer::variables_of(int rank) const {
  const std::size_t size = impl_->coordinator.members().size();
  require(rank >= 0 && std::cmp_less(rank, size), "{} members have no rank {}", size, rank);
  return impl_->in_checkpoint(impl_->pool.fetch(rank).variables);
}

void Trainer::require_agreement() {
  const NamedTensors ours = variables();
  const int size = static_cast<int>(members().size());
  for (int rank = 1; rank < size; ++rank) {
    NamedTensors theirs;
    const Status status = catch_status([&] { theirs = variables_of(rank); });
    if (status.code == Code::unavailable) continue;
    if (!status.ok()) throw Error(status);
    const std::vector<std::string> names = differing_variables(ours, theirs);
    if (names.empty()) continue;
    fail(Code::failed_precondition,
         "the workers have diverged: ranks 0 and {} differ in {} of {} variables, such as '{}'; a "
         "step must all-reduce whatever it computes from its rows and then writes",
         rank, names.size(), ours.size(), names.front());
  }
}

}  // namespace troupe
