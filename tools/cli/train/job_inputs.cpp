#include "train/job_inputs.hpp"

#include <fmt/format.h>

#include "support/specs.hpp"
#include "train/sha256.hpp"

namespace troupe::cli {
namespace {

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

bool has_collectives(const Signature& signature) {
  return std::ranges::count(signature.ops, "CollectiveReduceV2") > 0;
}

const Signature& training_signature(const SavedModel& saved, const TrainFlags& flags) {
  const Signature& signature = runnable(saved, flags.signature);
  const std::int64_t workers = flags.connect.empty() ? flags.workers : std::ssize(flags.connect);
  const auto refuse = [](const std::string& why) { throw Error(Code::invalid_argument, why); };
  if (!is_stateful(signature)) {
    refuse(fmt::format("signature '{}' changes no variable; {}", signature.name, export_hint));
  }
  if ((workers > 1 || flags.min_workers > 1) && !has_collectives(signature)) {
    refuse(fmt::format("signature '{}' has no collective, so it trains on one worker only",
                       signature.name));
  }
  if (flags.batch < workers) {
    refuse(fmt::format("a batch of {} cannot be cut among {} workers", flags.batch, workers));
  }
  if (workers == 0 && flags.listen.empty()) refuse("a job without workers needs --listen");
  return signature;
}

std::optional<EvaluationData> evaluation_data(const SavedModel& saved, const TrainFlags& flags) {
  if (flags.eval.empty()) return {};
  return EvaluationData(flags, runnable(saved, evaluation_signature));
}

/// Enough to tell two apart in a message.
std::string shortened(const std::string& digest) {
  constexpr std::size_t digits = 16;
  return "hash " + digest.substr(digest.size() - std::min(digits, digest.size()));
}

std::string graph_digest(const std::filesystem::path& model) {
  for (const auto& file : {model / "saved_model.pb", model / "saved_model.pbtxt", model}) {
    if (is_regular_file(file)) return sha256_of(load_bytes(file).values<std::string>()[0]);
  }
  return {};
}

}  // namespace

JobInputs::JobInputs(const TrainFlags& flags)
    : saved(flags.model, flags.tags),
      weights(SampleWeights::for_training(flags, training_signature(saved, flags))),
      data(flags.data, weights.data_signature()),
      evaluation(evaluation_data(saved, flags)),
      can_be_shared(has_collectives(saved.signature(flags.signature))) {
  if (evaluation) evaluation->rows.require_classes_of(data);
}

Schedule::Schedule(const TrainFlags& flags, const JobInputs& inputs, const Position& first)
    : inputs_(&inputs),
      order_(first.order()),
      batch_(flags.batch),
      offset_(first.rows_taken - (first.step * flags.batch)),
      last_step_(flags.steps) {
  if (flags.steps > 0) return;
  const std::int64_t rows_left = Shape{flags.epochs, first.rows}.elements() - first.rows_taken;
  last_step_ = first.step + ((std::max<std::int64_t>(rows_left, 0) + batch_ - 1) / batch_);
}

NamedTensors Schedule::rows_of(std::int64_t step, std::int64_t first, std::int64_t count) const {
  const std::int64_t position = offset_ + ((step - 1) * batch_) + first;
  return inputs_->weights.added_to(inputs_->data.gather(order_.rows_at(position, count)));
}

JobIdentity identity_of(const TrainFlags& flags, const JobInputs& inputs, const Position& first) {
  const auto text = [](const auto& value) { return fmt::format("{}", value); };
  JobIdentity identity{
      {"the model's graph", shortened(graph_digest(flags.model))},
      {"the model's first weights", shortened(first.model_sha256)},
      {"the number of rows in --data", text(first.rows)},
      {"--batch", text(flags.batch)},
      {"--min-workers", text(flags.min_workers)},
      {"--signature", flags.signature},
      {"--tags", fmt::format("{}", fmt::join(flags.tags, ","))},
      {"--seed", first.seed ? text(*first.seed) : "--no-shuffle"},
      {"--etcd", flags.etcd.empty() ? "no" : "yes"},
      {"--resume", flags.resume ? "yes" : "no"},
      {"--save", flags.save.empty() ? "no" : "yes"},
      // This differs if some ranks cannot see a save that had another batch size or shuffle.
      {"the place in the data that --resume finds",
       fmt::format("row offset {} of shuffle {}", first.rows_taken - (first.step * flags.batch),
                   static_cast<int>(first.shuffle))}};
  if (flags.steps > 0) identity["--steps"] = text(flags.steps);
  if (flags.epochs > 0) identity["--epochs"] = text(flags.epochs);
  for (const auto& [key, digest] : first.data_sha256) identity["--data " + key] = shortened(digest);
  for (const auto& [label, weight] : flags.class_weights) {
    identity["--class-weights " + text(label)] = text(weight);
  }
  if (!inputs.evaluation) return identity;
  for (const auto& [key, digest] : inputs.evaluation->rows.digests()) {
    identity["--eval " + key] = shortened(digest);
  }
  identity["--min-delta"] = text(flags.min_delta);
  if (!flags.monitor.empty()) identity["--monitor"] = flags.monitor;
  if (!flags.monitor_mode.empty()) identity["--monitor-mode"] = flags.monitor_mode;
  if (flags.patience) identity["--patience"] = text(*flags.patience);
  return identity;
}

}  // namespace troupe::cli
