#include "troupe/trainer.hpp"

#include <algorithm>
#include <set>

#include "actors/caf/send.hpp"
#include "actors/coordination/evaluations.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/call_options.hpp"
#include "runtime/core/local_devices.hpp"
#include "runtime/training/batches.hpp"
#include "runtime/training/divergence.hpp"
#include "runtime/training/elastic_step.hpp"
#include "runtime/training/job_client.hpp"
#include "runtime/training/join_listener.hpp"
#include "runtime/training/training_worker_impl.hpp"

namespace troupe {
namespace {

TrainerOptions checked(TrainerOptions options, const Signature& signature) {
  std::vector<std::string>& nodes = options.nodes;
  require(options.batch != nullptr, "a trainer needs a source of batches");
  require(options.steps_done >= 0, "steps_done must not be negative, got {}", options.steps_done);
  require(options.batch_rows >= 0, "batch_rows must not be negative, got {}", options.batch_rows);
  require(nodes.size() < Roster::max_workers, "a job has {} nodes at most", Roster::max_workers);
  for (const std::string& node : nodes) {
    Address::parse(node);
    require(std::ranges::count(nodes, node) == 1, "{} is listed twice", node);
  }
  const bool is_open = !options.listen.empty() || options.worker != nullptr;
  require((nodes.size() <= 1 && !is_open) ||
              std::ranges::count(signature.ops, "CollectiveReduceV2") > 0,
          "signature '{}' has no collective, so it trains on one worker only", signature.name);
  if (nodes.empty() && !is_open) nodes.emplace_back();
  if (options.worker != nullptr) {
    options.identity = Access::impl(*options.worker).host->identity;
    const std::string own = options.worker->address();
    if (std::ranges::count(nodes, own) == 0) nodes.insert(nodes.begin(), own);
  }
  const std::size_t most = is_open ? Roster::max_workers : nodes.size();
  require(options.min_members >= 1 && std::cmp_less_equal(options.min_members, most),
          "the least number of members must be from 1 to {}, got {}", most, options.min_members);
  return options;
}

Environment environment_for(const TrainerOptions& options) {
  if (options.worker != nullptr) return Access::impl(*options.worker).environment;
  LocalNode::Options host = local_node_options(options.environment);
  host.network.admits_other_users = host.network.connects_to_other_users = options.insecure;
  if (!options.listen.empty()) {
    host.network.listen = listening_address(options.listen, options.insecure, options.environment);
    // A shell connects to a job as it does to any node.
    host.weight_cache = NodeOptions().weight_cache;
  }
  return Access::make<Environment>(std::make_shared<LocalNode>(host));
}

JobConfig config_for(const SavedModel& saved, const TrainerOptions& options,
                     const LocalNode& node) {
  const auto duration_of = [](Timeout timeout) {
    const TimePoint start = TimePoint::clock::now();
    return deadline_after(timeout) - start;
  };
  const ElasticStep step(saved, options);
  JobConfig config{
      .load = step.load(),
      .first_step = options.steps_done,
      .first_variables = step.initial_variables(),
      .nodes = options.nodes,
      .has_live_nodes = options.knows_live_nodes,
      .local_address = options.worker != nullptr ? options.worker->address() : "",
      .local_node = node.actor(),
      .job = fmt::format("training_{}", random_token()),
      .identity = options.identity,
      .term = options.term,
      .needs_all_nodes = options.worker == nullptr,
      .batch_rows = options.batch_rows,
      .min_members = options.min_members,
      .expected_members = options.expected_members,
      .collects_metadata = options.collects_metadata,
      .timeout = std::chrono::round<std::chrono::milliseconds>(duration_of(options.timeout)),
      .connect_timeout = duration_of(std::min(options.timeout, options.environment.peer_timeout))};
  config.load.device = options.device;
  config.load.timeout_ns = std::chrono::nanoseconds(config.timeout).count();
  return config;
}

}  // namespace

struct [[gnu::visibility("hidden")]] PendingState::Impl {
  SavedModel saved;
  Future<Snapshot> snapshot;
};

TrainingState PendingState::get() const {
  throw_if_failed(wait_for(impl_->snapshot));
  return state_of(impl_->snapshot.take(), impl_->saved);
}

struct Trainer::Impl {
  Impl(const SavedModel& model, const TrainerOptions& given)
      : saved(model),
        options(checked(given, model.signature(given.signature))),
        environment(environment_for(options)),
        client(node(), config_for(saved, options, node()), options,
               [this](std::int64_t step) { return batch_of(step); }) {
    if (options.worker != nullptr) {
      address = options.worker->address();
    } else if (!options.listen.empty()) {
      const Address listening =
          listening_address(options.listen, options.insecure, options.environment);
      address = to_string(Address{listening.host, node().env()->transport->port()});
    }
    if (address.empty()) return;
    join_listener.emplace(*node().env()->transport, [this](const std::string& offered) {
      auto accepted = Promise<>::make();
      const Future<> answer = accepted.future();
      send_inline(client.coordinator(), OfferNode{offered, std::move(accepted)});
      throw_if_failed(wait_for(answer, {deadline_after(options.timeout)}));
    });
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // This fails only without memory, and the members then give up a little later.
  ~Impl() {
    if (options.worker == nullptr) catch_status([this] { client.end_job({}); });
  }

  LocalNode& node() const { return Access::node(environment); }

  NamedTensors batch_of(std::int64_t step) const {
    const NamedTensors batch = options.batch(step);
    return with_context("its batch", [&] {
      return conformed_rows(saved.signature(options.signature), batch, options.batch_rows);
    });
  }

  template <class T>
  T await(const Future<T>& answer, const std::stop_token& stop = {}) const {
    const Status status = wait_for(answer, {.stop = stop});
    if (!status.ok()) throw Error(client.explain(status));
    return answer.take();
  }

  TrainingState state() {
    const Future<Snapshot> snapshot = client.fetch({});
    std::ignore = wait_for(snapshot);
    client.catch_up();
    return state_of(await(snapshot), saved);
  }

  Future<NamedTensors> start_evaluating(const EvaluationRows& evaluation, std::int64_t first,
                                        std::int64_t count) const {
    EvaluateRows request{first, count, {}, Promise<NamedTensors>::make()};
    if (evaluation.read) {
      request.rows = conformed_rows(saved.signature(options.evaluation_signature),
                                    evaluation.read(first, count), count);
    }
    Future<NamedTensors> outputs = request.outputs.future();
    send_inline(client.coordinator(), std::move(request));
    return outputs;
  }

  SavedModel saved;
  TrainerOptions options;
  Environment environment;
  JobClient client;
  std::string address;
  std::optional<JoinListener> join_listener;
};

Trainer::Trainer(const SavedModel& saved, const TrainerOptions& options)
    : impl_(std::make_unique<Impl>(saved, options)) {
  if (options.worker == nullptr) gather();
}

Trainer::~Trainer() = default;

Trainer::Start Trainer::gather(const std::stop_token& stop) {
  return impl_->client.gather(stop);
}

void Trainer::end_job(const Status& status) {
  impl_->client.end_job(status);
}

void Trainer::set_live_nodes(std::vector<std::string> nodes) {
  send_async(impl_->client.coordinator(), ListNodes{std::move(nodes)});
}

bool Trainer::is_asked_to_stop() const {
  return impl_->client.is_asked_to_stop();
}

bool Trainer::is_deposed() const {
  const Status exit = impl_->client.explain({});
  return exit.code == Code::aborted && impl_->options.worker != nullptr;
}

std::string Trainer::address() const {
  return impl_->address;
}

void Trainer::train_until(std::int64_t step, const std::stop_token& stop) {
  impl_->client.run_until(step, stop);
}

std::int64_t Trainer::steps_done() const {
  return impl_->client.steps_done();
}

NamedTensors Trainer::variables() {
  return impl_->state().variables;
}

std::vector<std::int64_t> Trainer::random_streams() {
  return impl_->state().random_streams;
}

PendingState Trainer::snapshot() {
  return PendingState(std::make_shared<PendingState::Impl>(
      PendingState::Impl{impl_->saved, impl_->client.fetch({})}));
}

void Trainer::evaluate(const EvaluationRows& evaluation, const std::stop_token& stop) {
  require(!impl_->options.evaluation_signature.empty(), "the trainer has no evaluation_signature");
  require(evaluation.batch_rows > 0, "batch_rows must be positive, got {}", evaluation.batch_rows);
  require(evaluation.read || impl_->options.batch_rows > 0, "an evaluation needs a source of rows");
  const std::size_t most =
      Evaluations::max_for_each_member * std::max<std::size_t>(members().size(), 1);
  std::deque<std::pair<Future<NamedTensors>, std::int64_t>> under_way;
  try {
    for (std::int64_t first = 0; first < evaluation.rows || !under_way.empty();
         under_way.pop_front()) {
      while (first < evaluation.rows && under_way.size() < most) {
        const std::int64_t count = std::min(evaluation.batch_rows, evaluation.rows - first);
        under_way.emplace_back(impl_->start_evaluating(evaluation, first, count), count);
        first += count;
      }
      if (stop.stop_requested()) throw Error(stopped_status());
      const NamedTensors outputs = impl_->await(under_way.front().first, stop);
      if (evaluation.on_batch) evaluation.on_batch(outputs, under_way.front().second);
    }
  } catch (...) {
    impl_->client.halt();
    throw;
  }
  impl_->client.catch_up();
}

std::vector<std::string> Trainer::members() const {
  return impl_->client.members();
}

NamedTensors Trainer::variables_of(int rank) const {
  const std::vector<std::string>& members = impl_->client.members();
  require(rank >= 0 && rank < std::ssize(members), "{} members have no rank {}", members.size(),
          rank);
  return state_of(impl_->await(impl_->client.fetch(members[rank])), impl_->saved).variables;
}

std::vector<std::string> Trainer::hashes() const {
  constexpr std::size_t at_once = 32;
  constexpr std::size_t hash_bytes = 8;
  const std::vector<std::string> all = members();
  std::vector<Future<Snapshot>> digests;
  std::vector<std::string> hashes;
  while (hashes.size() < all.size()) {
    while (digests.size() < std::min(all.size(), hashes.size() + at_once)) {
      digests.push_back(impl_->client.fetch(all[digests.size()], true));
    }
    const Future<Snapshot>& next = digests[hashes.size()];
    std::string& hash = hashes.emplace_back();
    if (wait_for(next).code == Code::unavailable) continue;
    const Tensor digest = impl_->await(next).variables.at("");
    require(digest.shape().rank() == 0, "a member's digest is malformed");
    for (const char byte : digest.values<std::string>()[0].substr(0, hash_bytes)) {
      hash += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return hashes;
}

// Only the copies whose hashes differ have to travel.
void Trainer::require_agreement() const {
  const std::vector<std::string> all = hashes();
  const auto first = std::ranges::find_if(all, [](const auto& hash) { return !hash.empty(); });
  if (first == all.end()) return;
  std::set<std::string> compared{"", *first};
  NamedTensors ours;
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    if (!compared.insert(all[rank]).second) continue;
    NamedTensors theirs;
    const Status status = catch_status([&] {
      if (ours.empty()) ours = variables_of(static_cast<int>(first - all.begin()));
      theirs = variables_of(rank);
    });
    if (status.code == Code::unavailable) continue;
    if (!status.ok()) throw Error(status);
    const std::vector<std::string> names = differing_variables(ours, theirs);
    if (names.empty()) continue;
    fail(Code::failed_precondition,
         "the workers have diverged: ranks {} and {} differ in {} of {} variables, such as '{}'; a "
         "step must all-reduce whatever it computes from its rows and then writes",
         first - all.begin(), rank, names.size(), ours.size(), names.front());
  }
}

}  // namespace troupe
