#include <cmath>
#include <thread>
#include <troupe/troupe.hpp>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

/// The fixture's classifier, on all of its 40 rows in each step.
struct Training {
  Training() {
    options.batch = [this](std::int64_t step) {
      CHECK(step == ++batches);
      return NamedTensors{{"x", x.rows(0, rows)}, {"labels", labels.rows(0, rows)}};
    };
    options.on_step = [this](const TrainingStep& step) { steps.push_back(step); };
    options.on_event = [this](const TrainingEvent& event) { events.push_back(event.name); };
  }

  std::string start_node() {
    return nodes.emplace_back(std::make_unique<Node>(NodeOptions{.environment = {.threads = 1}}))
        ->address();
  }

  void add_nodes(int count) {
    for (int i = 0; i < count; ++i) options.nodes.push_back(start_node());
  }

  void check_losses() const {
    std::vector<float> losses;
    for (const TrainingStep& step : steps) {
      const auto answered = std::ranges::find_if(
          step.shares, [](const TrainingStep::Share& share) { return !share.outputs.empty(); });
      REQUIRE(answered != step.shares.end());
      losses.push_back(answered->outputs.at("loss").values<float>()[0]);
    }
    CHECK_CLOSE(floats(losses), load_tensor(fixture("models/classifier/losses.npy")), 1e-4);
  }

  SavedModel saved{fixture("models/classifier")};
  Tensor x = load_tensor(fixture("models/classifier/x.npy"));
  Tensor labels = load_tensor(fixture("models/classifier/labels.npy"));
  std::int64_t rows = 40;
  std::vector<std::unique_ptr<Node>> nodes;
  TrainerOptions options;
  std::int64_t batches = 0;
  std::vector<TrainingStep> steps;
  std::vector<std::string> events;
};

TEST_CASE_FIXTURE(Training, "a trainer without nodes trains in this process") {
  Trainer trainer(saved, options);
  trainer.train_until(20);
  check_losses();
  CHECK(trainer.variables().size() == saved.variables().size());
  CHECK_ERROR(trainer.variables_of(1), invalid_argument, "no rank 1");
}

TEST_CASE_FIXTURE(Training, "a trainer loses rank 0 and gains a node, with TensorFlow's losses") {
  add_nodes(2);
  options.listen = "127.0.0.1:0";
  options.min_members = 2;
  Trainer trainer(saved, options);
  trainer.train_until(7);
  nodes[0].reset();
  const std::string joiner = start_node();
  offer_node(trainer.address(), joiner);
  trainer.train_until(20);
  check_losses();
  CHECK(trainer.members() == std::vector{options.nodes[1], joiner});
  for (const auto& [name, value] : trainer.variables_of(0)) {
    CHECK_SAME(trainer.variables_of(1).at(name), value);
  }
}

TEST_CASE_FIXTURE(Training, "a trainer's variables outlive the member that it asks first") {
  add_nodes(2);
  Trainer trainer(saved, options);
  trainer.train_until(3);
  const NamedTensors before = trainer.variables_of(0);
  nodes[0].reset();
  for (const auto& [name, value] : trainer.variables()) CHECK_SAME(value, before.at(name));
  CHECK(trainer.members() == std::vector{options.nodes[1]});
}

TEST_CASE_FIXTURE(Training, "members take uneven shares, or none if there are few rows") {
  add_nodes(3);
  Trainer trainer(saved, options);
  for (const auto& [batch, first_share] : {std::pair{7, 3}, {2, 1}, {1, 1}}) {
    rows = batch;
    trainer.train_until(trainer.steps_done() + 1);
    const auto& shares = steps.back().shares;
    CHECK(shares.at(0).rows == first_share);
    CHECK(shares.at(2).rows == first_share - 1);
    CHECK(std::isfinite(shares[2].outputs.at("loss").values<float>()[0]));
  }
}

TEST_CASE_FIXTURE(Training, "a node that drains hands over the state that only it has") {
  add_nodes(1);
  Trainer trainer(saved, options);
  trainer.train_until(3);
  const NamedTensors before = trainer.variables_of(0);
  CHECK(nodes[0]->drain(60s));
  nodes.clear();
  for (const auto& [name, value] : trainer.variables()) CHECK_SAME(value, before.at(name));
  CHECK(trainer.members().empty());
  CHECK(trainer.steps_done() == 3);
}

TEST_CASE_FIXTURE(Training, "a snapshot is of its own step, although the steps go on") {
  add_nodes(2);
  Trainer trainer(saved, options);
  trainer.train_until(3);
  const NamedTensors expected = trainer.variables_of(1);
  const PendingState pending = trainer.snapshot();
  trainer.train_until(20);
  const TrainingState state = pending.get();
  CHECK(state.step == 3);
  for (const auto& [name, value] : expected) CHECK_SAME(state.variables.at(name), value);
  check_losses();
}

TEST_CASE_FIXTURE(Training, "members divide an evaluation, even if one is lost") {
  add_nodes(3);
  options.evaluation_signature = "evaluate";
  Trainer trainer(saved, options);
  trainer.train_until(5);
  const Context context;
  const Function alone =
      Model(context, saved.with_variables(trainer.variables())).signature("evaluate");
  const auto read = [&](std::int64_t first, std::int64_t count) {
    return NamedTensors{{"x", x.rows(first, count)}, {"labels", labels.rows(first, count)}};
  };
  std::int64_t seen = 0;
  trainer.evaluate({40, 3, read, [&](const NamedTensors& outputs, std::int64_t count) {
                      CHECK_SAME(outputs.at("loss"), alone(read(seen, count)).at("loss"));
                      seen += count;
                      nodes[1].reset();
                    }});
  CHECK(seen == 40);
  trainer.train_until(20);
  check_losses();
}

/// Workers that read their own rows, and of which any can coordinate.
struct Peers : Training {
  Peers() {
    options.batch = [](std::int64_t) -> NamedTensors { throw std::logic_error("nobody is fed"); };
    options.batch_rows = rows;
    for (int i = 0; i < 3; ++i) add_worker("40");
  }

  void add_worker(const std::string& batch) {
    options.nodes.push_back(start_node());
    const auto read = [this](std::int64_t, std::int64_t first, std::int64_t count) {
      return NamedTensors{{"x", x.rows(first, count)}, {"labels", labels.rows(first, count)}};
    };
    workers.push_back(std::make_unique<TrainingWorker>(
        *nodes.back(), saved, TrainingWorkerOptions{.identity = {{"batch", batch}}, .rows = read}));
  }

  TrainerOptions led_by(int worker, std::uint64_t term) const {
    TrainerOptions own = options;
    own.worker = workers.at(worker).get();
    own.term = term;
    return own;
  }

  std::vector<std::unique_ptr<TrainingWorker>> workers;
};

TEST_CASE_FIXTURE(Peers, "a later trainer goes on from the workers' state, and deposes the first") {
  Trainer first(saved, led_by(0, 1));
  CHECK_FALSE(first.gather().is_takeover);
  first.train_until(7);
  CHECK(steps.back().shares.size() == 3);

  // It repeats the steps that the workers have kept.
  steps.clear();
  Trainer second(saved, led_by(1, 2));
  const Trainer::Start start = second.gather();
  CHECK((start.is_takeover && start.step == 7));
  CHECK_ERROR(first.train_until(9), aborted, "a later coordinator");
  CHECK(first.is_deposed());
  second.train_until(20);
  check_losses();
  CHECK(workers[0]->state().step == 20);

  second.end_job({Code::internal, "the reason"});
  for (const auto& worker : workers) CHECK(worker->standing().end.value().message == "the reason");
}

TEST_CASE_FIXTURE(Peers, "a node that awaits its worker is not taken for one without files") {
  const Node late({.awaits_worker = true});
  options.nodes.push_back(late.address());
  Trainer trainer(saved, led_by(0, 1));
  trainer.gather();
  CHECK(trainer.members().size() == 3);
}

TEST_CASE_FIXTURE(Peers, "a worker of another job is named, and ends a job that has not begun") {
  add_worker("41");
  Trainer trainer(saved, led_by(0, 1));
  CHECK_ERROR(trainer.gather(), failed_precondition,
              "batch differs: the worker has 41, and the coordinator 40");
  CHECK(workers[3]->standing().end.value().code == Code::failed_precondition);
}

TEST_CASE_FIXTURE(Peers,
                  "a new trainer does not start afresh while a live worker is out of reach") {
  options.nodes.pop_back();
  const std::string holder = options.nodes.back();
  {
    TrainerOptions alone = led_by(1, 1);
    alone.nodes = {holder};
    Trainer(saved, alone).train_until(7);
  }
  steps.clear();
  // The other worker is known to be alive, but not yet under an address that leads to it.
  const std::string unreachable = start_node();
  nodes.pop_back();
  options.nodes.back() = unreachable;
  options.knows_live_nodes = true;
  Trainer trainer(saved, led_by(0, 2));
  while (!workers[0]->standing().has_trainer) std::this_thread::yield();
  trainer.set_live_nodes({options.nodes[0], holder});
  CHECK(trainer.gather().step == 7);
}

TEST_CASE_FIXTURE(Peers, "a trainer that reaches a minority of the live workers takes no step") {
  options.knows_live_nodes = true;
  std::stop_source waiting;
  options.on_event = [&](const TrainingEvent& event) {
    if (event.name == "waiting") waiting.request_stop();
  };
  Trainer trainer(saved, led_by(0, 1));
  trainer.gather();
  workers.resize(1);
  nodes.resize(1);
  trainer.train_until(20, waiting.get_token());
  CHECK(steps.empty());
  trainer.set_live_nodes({options.nodes[0], options.nodes[1]});
  trainer.train_until(20);
  check_losses();
}

TEST_CASE_FIXTURE(Training, "a kernel's error ends the job, and keeps the steps before it") {
  for (const int members : {0, 1, 2}) {
    CAPTURE(members);
    options.nodes.clear();
    add_nodes(members);
    // The good steps that are queued behind the bad one must not take its place.
    options.batch = [&](std::int64_t step) {
      return NamedTensors{{"x", x.rows(0, 2)}, {"labels", ints({0, step == 3 ? 3 : 1})}};
    };
    Trainer trainer(saved, options);
    trainer.train_until(2);
    const NamedTensors before = trainer.variables_of(0);
    CHECK_ERROR(trainer.train_until(9), invalid_argument, "label 3");
    CHECK_ERROR(trainer.train_until(9), invalid_argument, "label 3");
    CHECK(trainer.steps_done() == 2);
    for (const auto& [name, value] : trainer.variables()) CHECK_SAME(value, before.at(name));
  }
}

TEST_CASE_FIXTURE(Training, "a source of batches that throws costs none of the steps before") {
  add_nodes(2);
  options.batch = [good = options.batch](std::int64_t step) {
    if (step > 20) throw Error(Code::out_of_range, "no more rows");
    return good(step);
  };
  Trainer trainer(saved, options);
  CHECK_ERROR(trainer.train_until(30), out_of_range, "no more rows");
  check_losses();
  CHECK(trainer.variables().size() == saved.variables().size());
}

TEST_CASE_FIXTURE(Training, "a trainer goes on after its listener has thrown") {
  add_nodes(2);
  options.on_step = [keep = options.on_step](const TrainingStep& step) {
    keep(step);
    if (step.number == 5) throw std::range_error("enough");
  };
  Trainer trainer(saved, options);
  CHECK_THROWS_AS(trainer.train_until(20), std::range_error);
  CHECK(trainer.steps_done() < 10);
  trainer.train_until(20);
  check_losses();
}

TEST_CASE_FIXTURE(Training, "a trainer that loses all its members says which step is gone") {
  add_nodes(2);
  Trainer trainer(saved, options);
  trainer.train_until(2);
  nodes.clear();
  CHECK_ERROR(trainer.train_until(9), unavailable, "no member is left that has step 2");
  CHECK_ERROR(trainer.variables(), unavailable, "no member is left");
}

TEST_CASE_FIXTURE(Training, "the wait for members is announced, and has a deadline") {
  options.listen = "127.0.0.1:0";
  options.timeout = 50ms;
  CHECK_ERROR(Trainer(saved, options).train_until(1), unavailable, "0 of at least 1 members");
  CHECK(events.at(0) == "waiting");
}

TEST_CASE_FIXTURE(Training, "a trainer refuses bad options and batches") {
  CHECK_ERROR(Trainer(saved, {}), invalid_argument, "source of batches");
  const auto with = [&](const auto& change) {
    TrainerOptions changed = options;
    change(changed);
    Trainer(saved, changed).train_until(1);
  };
  CHECK_ERROR(with([](auto& it) { it.nodes = {"a:1", "a:1"}; }), invalid_argument, "twice");
  CHECK_ERROR(with([](auto& it) { it.min_members = 2; }), invalid_argument, "from 1 to 1, got 2");
  CHECK_ERROR(with([](auto& it) { it.listen = "0.0.0.0:0"; }), permission_denied, "not loopback");
  const auto ragged = [&](std::int64_t) { return NamedTensors{{"x", x}, {"labels", ints({1})}}; };
  CHECK_ERROR(with([&](auto& it) { it.batch = ragged; }), invalid_argument, "'x' has 40 rows");
}

}  // namespace
}  // namespace troupe::test
