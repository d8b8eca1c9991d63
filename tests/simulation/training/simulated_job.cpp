#include "tests/simulation/training/simulated_job.hpp"

#include "actors/support/actor.hpp"
#include "runtime/core/access.hpp"
#include "tests/simulation/training/ledger.hpp"
#include "troupe/observer.hpp"

namespace troupe::test {
namespace {

constexpr std::chrono::seconds pause_after_term{1};
constexpr std::chrono::seconds max_time_as_minority{6};

JobIdentity ledger_identity() {
  return {{"the model", "ledger"}};
}

NodeReport report_of(const std::shared_ptr<LocalNode>& node) {
  return Observer(Access::make<Environment>(node)).report();
}

}  // namespace

SimulatedJob::SimulatedJob(World& world, Audit& audit, const Options& options)
    : world_(&world), audit_(&audit), options_(options) {
  constexpr std::array kinds{"fed", "launched", "elected"};
  audit.note(0, fmt::format("the job is {}, and needs {} of its {} workers",
                            kinds.at(static_cast<int>(options.kind)), options.min_members,
                            options.workers));
  world.network().set_tap(std::bind_front(&Audit::watch_packet, &audit));
  for (int worker = 1; worker <= options.workers; ++worker) {
    processes_.try_emplace(worker);
    world.network().crash(worker, false);
    if (worker <= options.first_workers) start(worker);
  }
  if (options.kind == Kind::fed) {
    processes_[feeder].node = world.start_process(feeder);
    coordinate(feeder);
  }
  tick();
}

SimulatedJob::~SimulatedJob() {
  world_->network().set_tap({});
  for (auto& [number, process] : processes_) {
    if (process.node) crash(number);
  }
}

// Processes

void SimulatedJob::start(int number) {
  audit_->note(number, "starts");
  Process& process = processes_.at(number) = {world_->start_process(number)};
  if (options_.kind == Kind::fed) return;
  const auto host = process.host = std::make_shared<TrainerHost>();
  host->identity = ledger_identity();
  host->reader = world_->runner_of(number);
  host->rows = [audit = audit_](std::int64_t step, std::int64_t first, std::int64_t count) {
    return ledger::rows(step, first, count, static_cast<std::int64_t>(audit->moment()));
  };
  host->evaluation_rows = [](std::int64_t step, std::int64_t count) {
    return ledger::rows(step, 0, count, 0);
  };
  audit_->add_worker(number, host);
  const auto started = Promise<TrainerActor>::make();
  process.starting = started.future();
  send_async(process.node->actor(), HostTrainer{host, started});
}

void SimulatedJob::crash(int worker) {
  Process& process = processes_.at(worker);
  if (process.application) process.application->close();
  world_->crash(worker, *process.node);
  process = {.start_at = process.start_at};
}

void SimulatedJob::drain(int worker) {
  Process& process = processes_.at(worker);
  if (process.application) step_down(worker, process);
  process.drained = process.node->env()->drain_gate->drain();
  process.drain_deadline = world_->now() + timeout;
}

void SimulatedJob::cut_from_etcd(int worker, TimePoint until) {
  audit_->outages().add({Outage::Kind::no_etcd, worker, 0, world_->now(), until});
  TimePoint& reaches_etcd_at = processes_.at(worker).reaches_etcd_at;
  reaches_etcd_at = std::max(reaches_etcd_at, until);
}

void SimulatedJob::read_state(int worker) {
  Process& process = processes_.at(worker);
  if (process.starting && process.starting->is_ready())
    process.trainer = std::exchange(process.starting, {})->take();
  if (!process.trainer) return;
  send_async(process.trainer, ReadSnapshot{Promise<Snapshot>::make(
                                  [audit = audit_](const Status& status, const Snapshot& state) {
                                    if (status.ok()) audit->check_state(state);
                                  })});
}

void SimulatedJob::tick() {
  leases_.expire(world_->now());
  // Any process may be the first to campaign.
  const auto first = static_cast<int>(world_->pick(options_.workers));
  for (int i = 0; i < options_.workers; ++i) {
    const int number = 1 + ((first + i) % options_.workers);
    Process& process = processes_.at(number);
    if (!process.node && process.start_at <= world_->now()) start(number);
    if (process.node && !world_->network().is_frozen(number)) tick(number, process);
  }
}

void SimulatedJob::tick(int number, Process& process) {
  const TimePoint now = world_->now();
  if (process.drained && (process.drained->is_ready() || now >= process.drain_deadline)) {
    const bool has_drained = process.drained->is_ready();
    audit_->note(number, has_drained ? "has drained" : "gives up draining");
    audit_->outages().add({has_drained ? Outage::Kind::drain : Outage::Kind::crash, number, 0, now,
                           std::min(std::max(process.start_at, now), now + timeout)});
    leases_.revoke(number);
    return crash(number);
  }
  if (const auto end = process.host ? process.host->standing().end : std::nullopt) {
    audit_->check(end->ok() || process.drained, "trainer {} has ended: {}", number, end->message);
    return;
  }
  if (process.application && process.application->is_closed()) step_down(number, process);
  if (options_.kind == Kind::elected) return keep_lease(number, process);
  if (options_.kind == Kind::launched) {
    if (number == 1 && !process.application && !process.drained) coordinate(number);
  } else if (number > options_.first_workers && leader() != nullptr && !process.drained &&
             !leader()->members().contains(number)) {
    leader()->offer_node(number);
  }
}

// Coordinators

void SimulatedJob::coordinate(int number) {
  Process& process = processes_.at(number);
  const bool is_fed = options_.kind == Kind::fed;
  const std::optional<Snapshot>& saved = audit_->saved();
  ++coordinators_;
  JobConfig config{
      .load = ledger::load(options_.has_ballast),
      .first_step = saved ? saved->version.step : 0,
      .first_variables = saved ? saved->variables : ledger::first_variables(options_.has_ballast),
      .has_live_nodes = options_.kind == Kind::elected,
      .local_address = is_fed ? "" : address_of_process(number),
      .local_node = process.node->actor(),
      .job = fmt::format("training_{}", coordinators_),
      .identity = is_fed ? JobIdentity() : ledger_identity(),
      .term = options_.gives_all_one_term ? 1 : coordinators_,
      .needs_all_nodes = is_fed,
      .batch_rows = is_fed ? 0 : ledger::batch_rows,
      .min_members = options_.min_members,
      .expected_members = is_fed ? 0 : options_.first_workers,
      .timeout = timeout,
      .connect_timeout = SimulatedNetwork::peer_timeout};
  config.load.timeout_ns = std::chrono::nanoseconds(timeout).count();
  const std::vector<int> live = leases_.live();
  for (int worker = 1; worker <= (is_fed ? options_.first_workers : options_.workers); ++worker) {
    if (!config.has_live_nodes || std::ranges::count(live, worker) > 0)
      config.nodes.push_back(address_of_process(worker));
  }
  latest_ = process.application = std::make_shared<Application>(
      *world_, *audit_, CoordinatorId{number, config.term, coordinators_});
  latest_->start(*process.node, std::move(config), last_step_);
}

void SimulatedJob::keep_lease(int number, Process& process) {
  const TimePoint now = world_->now();
  const bool reaches_etcd = now >= process.reaches_etcd_at;
  if (reaches_etcd) leases_.renew(number, now);
  if (!process.application) {
    // A restarted process waits for the lease of its predecessor, which it then takes for lost.
    if (leases_.leader() == number) leases_.revoke(number);
    const bool campaigns = reaches_etcd && now >= process.campaigns_at && !process.drained;
    if (campaigns && leases_.campaign(number)) coordinate(number);
    return;
  }
  Application& application = *process.application;
  if (leases_.leader() == number) {
    application.pause(false);
    if (reaches_etcd) application.list_nodes(leases_.live());
    const bool is_minority = 2 * application.members().size() < application.listed().size();
    const TimePoint since = application.waiting_since().value_or(now);
    if (application.is_ready() && is_minority && now - since > max_time_as_minority)
      step_down(number, process);
  } else if (world_->pick(options_.ticks_to_notice) == 0) {
    application.pause(true);
    if (reaches_etcd || process.host->standing().term > application.id().term)
      step_down(number, process);
  }
}

void SimulatedJob::step_down(int number, Process& process) {
  std::exchange(process.application, {})->close();
  if (world_->now() >= process.reaches_etcd_at) leases_.resign(number);
  process.campaigns_at = world_->now() + pause_after_term;
}

void SimulatedJob::train_until(std::int64_t step) {
  if (std::exchange(last_step_, step) == step) return;
  for (const auto& [number, process] : processes_) {
    if (process.application) process.application->train_until(step);
  }
}

// Its state

Application* SimulatedJob::leader() const {
  if (!latest_ || latest_->is_closed()) return nullptr;
  const bool has_lease =
      options_.kind != Kind::elected || leases_.leader() == latest_->id().process;
  return has_lease ? latest_.get() : nullptr;
}

std::set<int> SimulatedJob::live_workers() const {
  std::set<int> live;
  for (const auto& [number, process] : processes_) {
    if (process.node && number != feeder) live.insert(number);
  }
  return live;
}

bool SimulatedJob::is_settled() const {
  return std::ranges::none_of(processes_, [&](const auto& entry) {
    const Process& process = entry.second;
    return process.drained || process.start_at != TimePoint::max() ||
           process.reaches_etcd_at > world_->now() ||
           (process.application && process.application != latest_);
  });
}

std::int64_t SimulatedJob::step_of(int worker) const {
  constexpr std::string_view prefix = "after step ";
  for (const NodeReport::Actor& actor : report_of(processes_.at(worker).node).actors) {
    if (actor.kind == "trainer" && actor.state.starts_with(prefix))
      return std::stoll(actor.state.substr(prefix.size()));
  }
  return -1;
}

bool SimulatedJob::has_dismissed_all() const {
  return std::ranges::all_of(live_workers(), [&](int worker) {
    const std::shared_ptr<TrainerHost>& host = processes_.at(worker).host;
    const std::optional<Status> end = host ? host->standing().end : Status();
    return end && end->ok() && step_of(worker) < 0;
  });
}

}  // namespace troupe::test
