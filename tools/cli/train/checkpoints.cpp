#include "train/checkpoints.hpp"

#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "train/sha256.hpp"

namespace troupe::cli {
namespace {

/// The most of a job's time that periodic saves may take.
constexpr double max_share_of_saves = 0.02;

std::filesystem::path position_path(const std::filesystem::path& folder) {
  return folder / "variables" / Position::file_name;
}

/// A first save that was cut short has no graph yet.
bool holds_save(const std::filesystem::path& folder) {
  return exists(position_path(folder)) &&
         (exists(folder / "saved_model.pb") || exists(folder / "saved_model.pbtxt"));
}

/// The index has a checksum of each variable. A save passes on the hash that it has recorded.
std::string first_weights_hash(const std::filesystem::path& model) {
  if (holds_save(model)) return read_position(position_path(model)).model_sha256;
  std::ostringstream index;
  index << std::ifstream(model / "variables/variables.index", std::ios::binary).rdbuf();
  return sha256_of(index.view());
}

std::string order_text(const std::optional<std::uint64_t>& seed) {
  return seed ? fmt::format("--seed {}", *seed) : "--no-shuffle";
}

}  // namespace

Checkpoints::Checkpoints(const TrainFlags& flags, SavedModel model, const Dataset& data)
    : flags_(&flags), first_model_(std::move(model)), first_{.rows = data.rows()} {
  if (!flags.no_shuffle) first_.seed = flags.seed.value_or(0);
  first_.shuffle = RowOrder::default_shuffle(data.rows());
  if (flags.save.empty()) return;
  first_.data_sha256 = data.digests();
  first_.model_sha256 = first_weights_hash(flags.model);
  // Opening the folder finishes a save that was cut short, so it comes before the look inside.
  if (flags.resume) open(Overwrite::weights);
  if (flags.resume && holds_save(flags.save)) {
    resume();
  } else {
    open(flags.overwrite ? Overwrite::anything : Overwrite::nothing);
  }
  if (flags.checkpoint_every > 0 && lacks_room_to_repeat()) {
    throw Error(Code::resource_exhausted,
                fmt::format("{} has room for one save, but --checkpoint-every writes each beside "
                            "the last",
                            flags.save));
  }
}

void Checkpoints::open(Overwrite overwrite) {
  try {
    writer_.emplace(first_model_, flags_->save, overwrite);
  } catch (const Error& error) {
    if (error.code() != Code::already_exists) throw;
    const bool may_resume = !flags_->resume && holds_save(flags_->save);
    throw Error(error.code(),
                fmt::format("{}; save elsewhere, {}or replace it with --overwrite",
                            error.status().message, may_resume ? "go on with --resume, " : ""));
  }
}

void Checkpoints::resume() {
  Position saved = read_position(position_path(flags_->save));
  const auto refuse = [&](const std::string& how) {
    throw Error(Code::failed_precondition,
                fmt::format("{} was trained with {}", flags_->save, how));
  };
  if (saved.rows != first_.rows) refuse(fmt::format("{} rows, not {}", saved.rows, first_.rows));
  if ((flags_->no_shuffle || flags_->seed) && saved.seed != first_.seed) {
    refuse(fmt::format("{}, not {}", order_text(saved.seed), order_text(first_.seed)));
  }
  for (const auto& [key, digest] : saved.data_sha256) {
    if (first_.data_sha256[key] != digest) refuse(fmt::format("other data for '{}'", key));
  }
  if (!saved.model_sha256.empty() && saved.model_sha256 != first_.model_sha256) {
    refuse(fmt::format("other first weights than those of {}; to go on, give {} as the model",
                       flags_->model, flags_->save));
  }
  saved.model_sha256 = first_.model_sha256;
  first_model_ = SavedModel(flags_->save, flags_->tags);
  saved.data_sha256 = first_.data_sha256;
  first_ = saved;
  saved_step_ = saved.step;
}

bool Checkpoints::is_due() const {
  if (!writer_ || lacks_room_to_repeat()) return false;
  return Clock::now() - saved_at_ >=
         std::max(Timeout(flags_->checkpoint_seconds), time_to_save_ / max_share_of_saves);
}

bool Checkpoints::save(Trainer& trainer) {
  if (!writer_ || !is_unsaved(trainer.steps_done())) return false;
  // A save that fails is not due again at once.
  const Clock::time_point start = saved_at_ = Clock::now();
  const NamedTensors variables = trainer.variables();
  Position position = first_;
  position.step = trainer.steps_done();
  position.rows_taken += (position.step - first_.step) * flags_->batch;
  position.random_streams = trainer.random_streams();
  writer_->write(variables, {{Position::file_name, text_of(position)}});
  saved_step_ = position.step;
  saved_at_ = Clock::now();
  time_to_save_ = saved_at_ - start;
  return true;
}

}  // namespace troupe::cli
