#include "tests/simulation/training/random_faults.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

class RandomFaults {
 public:
  explicit RandomFaults(JobRun& run) : run_(&run) {
    // Each run has only some kinds of fault, so that the others do not hide what those do.
    for (std::size_t i = 1 + pick(4); i > 0; --i)
      kinds_.push_back(static_cast<Kind>(pick(kind_count)));
  }

  void run() {
    const SimulatedJob::Options& options = run_->options();
    for (int worker = options.first_workers + 1; worker <= options.workers; ++worker)
      run_->start_late(worker, pick_time());
    run_->allow_steps(3);
    if (pick(8) != 0) run_->run_until([&] { return run_->steps_done() > 0; });
    for (std::size_t faults = pick(8); faults > 0 && !run_->is_over(); --faults) {
      run_->allow_steps(1 + static_cast<int>(pick(3)));
      run_a_while();
      if (!run_->is_over()) inject(kinds_[pick(kinds_.size())]);
    }
  }

 private:
  enum class Kind : std::uint8_t {
    crash,
    drain,
    freeze,
    freeze_coordinator,
    isolate,
    split,
    cut_pair,
    silence_link,
    lose_lease,
  };
  static constexpr std::size_t kind_count = 9;

  std::size_t pick(std::size_t count) { return run_->world().pick(count); }
  int any_worker() { return 1 + static_cast<int>(pick(run_->options().workers)); }

  int coordinator() {
    const Application* leader = run_->job().leader();
    return leader != nullptr ? leader->id().process : any_worker();
  }

  /// Some last less than a lease, most more than the peer timeout, and a few more than the job's.
  TimePoint::duration pick_time() {
    if (pick(40) == 0) return SimulatedJob::timeout + (1s * pick(12));
    return World::tick * (1 + pick(pick(4) == 0 ? 64 : 32));
  }

  /// The next fault may come within the same recovery, or long after it.
  void run_a_while() {
    constexpr std::array<std::size_t, 4> scales{30, 150, 400, 900};
    constexpr std::int64_t cost_of_tick = 12;
    auto events = static_cast<std::int64_t>(pick(scales.at(pick(scales.size()))));
    const TimePoint start = run_->now() + (pick(3) == 0 ? pick_time() : 0s);
    while (events > 0 && !run_->is_over()) {
      const std::int64_t cost = run_->advance() ? 1 : cost_of_tick;
      if (run_->now() >= start) events -= cost;
      if (pick(150) == 0) use_job();
    }
  }

  void use_job() {
    run_->job().read_state(any_worker());
    Application* leader = run_->job().leader();
    if (leader == nullptr) return;
    switch (pick(5)) {
      case 0: return leader->halt();
      case 1: return leader->take_snapshot();
      case 2: return leader->compare_members();
      default: return leader->evaluate();
    }
  }

  void inject(Kind kind) {
    const TimePoint::duration time = pick_time();
    const int process = pick(3) == 0 ? coordinator() : any_worker();
    const int other = any_worker();
    const bool stays_away = process > run_->options().min_members && pick(4) == 0;
    const bool loses_etcd = pick(2) == 0;
    switch (kind) {
      case Kind::crash: return run_->crash(process, time, stays_away);
      case Kind::drain: return run_->drain(process, time, stays_away);
      case Kind::freeze: return run_->freeze(process, time);
      case Kind::freeze_coordinator: return run_->freeze(coordinator(), time);
      case Kind::isolate: return run_->cut_off({process}, time, loses_etcd);
      case Kind::split: return run_->cut_off({process, other}, time, loses_etcd);
      case Kind::cut_pair: return run_->cut_pair(process, other, time);
      case Kind::silence_link: return run_->silence_a_link(time);
      case Kind::lose_lease:
        if (run_->options().kind != SimulatedJob::Kind::elected) return run_->freeze(process, time);
        return run_->revoke_lease(process, time);
    }
  }

  JobRun* run_;
  std::vector<Kind> kinds_;
};

}  // namespace

SimulatedJob::Options pick_job(World& world) {
  using enum SimulatedJob::Kind;
  constexpr std::array kinds{fed, fed, launched, elected, elected, elected};
  constexpr std::array sizes{1, 2, 2, 2, 3, 3, 3, 3, 4, 5};
  SimulatedJob::Options options{.kind = kinds.at(world.pick(kinds.size())),
                                .workers = sizes.at(world.pick(sizes.size()))};
  const auto up_to = [&](int most) { return 1 + static_cast<int>(world.pick(most)); };
  options.first_workers = world.pick(3) == 0 ? up_to(options.workers) : options.workers;
  options.min_members = world.pick(4) == 0 ? up_to(options.first_workers) : 1;
  options.has_ballast = world.pick(64) == 0;
  options.ticks_to_notice = world.pick(2) == 0 ? 2 : 24;
  return options;
}

void inject_random_faults(JobRun& run) {
  RandomFaults(run).run();
}

}  // namespace troupe::test
