#include <fmt/core.h>

#include <deque>
#include <iostream>

#include "specs.hpp"
#include "train/dataset.hpp"
#include "train/log.hpp"
#include "train/progress.hpp"

namespace troupe::cli {
namespace {

constexpr std::string_view evaluation_signature = "evaluate";
// Workers get their next batches while they compute, and so never wait for this process.
constexpr std::size_t steps_under_way = 4;

constexpr std::string_view export_hint =
    "export_training.py, in Troupe's tools/ or share/troupe/, exports a training step from any "
    "Keras model";

const Signature& runnable(const SavedModel& saved, std::string_view name) {
  const Signature* signature = nullptr;
  try {
    signature = &saved.signature(name);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}; {}", error.status().message, export_hint));
  }
  if (!signature->status.ok()) throw Error(signature->status);
  return *signature;
}

void check_trainable(const Signature& signature, const TrainFlags& flags) {
  const int workers = Team::size_of(flags);
  if (!is_stateful(signature)) {
    throw Error(Code::invalid_argument,
                fmt::format("signature '{}' changes no variable; {}", signature.name, export_hint));
  }
  if (workers > 1 && std::ranges::count(signature.ops, "CollectiveReduceV2") == 0) {
    throw Error(Code::invalid_argument,
                fmt::format("signature '{}' has no collective, so it trains on one worker only",
                            signature.name));
  }
  if (flags.batch < workers) {
    throw Error(Code::invalid_argument,
                fmt::format("a batch of {} cannot be cut among {} workers", flags.batch, workers));
  }
}

class Job {
 public:
  explicit Job(const TrainFlags& flags)
      : flags_(&flags),
        saved_(flags.model, flags.tags),
        data_(flags.data, training_signature()),
        eval_data_(flags.eval.empty() ? std::nullopt
                                      : std::optional(Dataset(
                                            flags.eval, runnable(saved_, evaluation_signature)))),
        order_(data_.rows(), flags.no_shuffle ? std::nullopt : std::optional(flags.seed)),
        team_(flags) {}

  void run() {
    try {
      team_.assemble(saved_);
      // Opened late, so that a job that cannot start leaves an earlier log as it was.
      TrainingLog log(flags_->log);
      log.start(team_);
      const Metrics last = train(log);
      const Metrics evaluation = eval_data_ ? evaluate(*eval_data_) : Metrics();
      if (eval_data_) log.evaluation(evaluation);
      log.done(team_, flags_->timeout());
      print("train", last);
      print("test", evaluation);
    } catch (const Error& error) {
      throw team_.explain(error);
    }
  }

 private:
  const Signature& training_signature() const {
    const Signature& signature = runnable(saved_, flags_->signature);
    check_trainable(signature, *flags_);
    return signature;
  }

  std::int64_t step_count() const {
    if (flags_->steps > 0) return flags_->steps;
    return (Shape{flags_->epochs, data_.rows()}.elements() + flags_->batch - 1) / flags_->batch;
  }

  /// Shares differ by one row at most.
  std::int64_t share_of(int rank) const {
    return (flags_->batch / team_.size()) + (rank < flags_->batch % team_.size() ? 1 : 0);
  }

  std::vector<Pending> start_step(const std::vector<Function>& functions) {
    std::vector<Pending> calls;
    for (int rank = 0; rank < team_.size(); ++rank) {
      NamedTensors inputs = data_.gather(order_.take(share_of(rank)));
      feed_group(functions[rank].signature(), team_.size(), Team::group_key, inputs);
      calls.push_back(functions[rank].enqueue(inputs));
    }
    return calls;
  }

  Metrics finish_step(const std::vector<Pending>& calls) const {
    Pending::wait_all(calls);
    MetricMeans outputs;
    for (int rank = 0; rank < team_.size(); ++rank) outputs.add(calls[rank].get(), share_of(rank));
    return outputs.means();
  }

  /// Returns the last step's outputs.
  Metrics train(TrainingLog& log) {
    std::vector<Function> functions;
    for (int rank = 0; rank < team_.size(); ++rank) {
      functions.push_back(team_.model(rank).signature(flags_->signature));
    }
    const bool has_images = std::ranges::count(flags_->data, "images", &Binding::key) > 0;
    const std::int64_t steps = step_count();
    ProgressBar progress(steps, flags_->batch, has_images ? "images" : "rows");
    std::deque<std::vector<Pending>> under_way;
    Metrics outputs;
    for (std::int64_t step = 1; step <= steps; ++step) {
      while (under_way.size() < steps_under_way && step + std::ssize(under_way) <= steps) {
        under_way.push_back(start_step(functions));
      }
      outputs = finish_step(under_way.front());
      under_way.pop_front();
      log.step(step, team_.size(), progress.elapsed_s(), outputs);
      progress.show(step, outputs);
    }
    return outputs;
  }

  Metrics evaluate(const Dataset& data) const {
    const Function function = team_.model(0).signature(evaluation_signature);
    MetricMeans outputs;
    for (std::int64_t first = 0; first < data.rows(); first += flags_->batch) {
      const std::int64_t rows = std::min(flags_->batch, data.rows() - first);
      NamedTensors inputs = data.slice(first, rows);
      feed_group(function.signature(), 1, Team::group_key, inputs);
      outputs.add(function(inputs), rows);
    }
    return outputs.means();
  }

  static void print(std::string_view label, const Metrics& metrics) {
    // Backwards by name, which ends with the accuracy.
    for (auto entry = metrics.rbegin(); entry != metrics.rend(); ++entry) {
      std::cout << fmt::format("{} {}: {:.4f}\n", label, entry->first, entry->second);
    }
  }

  const TrainFlags* flags_;
  SavedModel saved_;
  Dataset data_;
  std::optional<Dataset> eval_data_;
  RowOrder order_;
  Team team_;
};

}  // namespace

void train(const TrainFlags& flags) {
  Job(flags).run();
}

}  // namespace troupe::cli
