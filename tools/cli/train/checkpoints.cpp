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

/// Where the position is while a save that was committed in place has not been moved up.
std::filesystem::path next_position_path(const std::filesystem::path& folder) {
  return folder / "variables/.troupe-next" / Position::file_name;
}

Position saved_position(const std::filesystem::path& folder) {
  // Another process's save may move or remove a file between the lookup of its folder and its own.
  constexpr int max_tries = 3;
  for (int tries = 1;; ++tries) {
    try {
      const std::filesystem::path next = next_position_path(folder);
      return read_position(exists(next) ? next : position_path(folder));
    } catch (const Error& error) {
      if (error.code() != Code::permission_denied || tries == max_tries) throw;
    }
  }
}

/// A first save that was cut short has no graph yet.
bool holds_save(const std::filesystem::path& folder) {
  return (exists(next_position_path(folder)) || exists(position_path(folder))) &&
         (exists(folder / "saved_model.pb") || exists(folder / "saved_model.pbtxt"));
}

std::filesystem::file_time_type time_of_save(const std::filesystem::path& folder) {
  std::error_code absent;
  return last_write_time(position_path(folder), absent);
}

/// The index has a checksum of each variable. A save passes on the hash that it has recorded.
std::string first_weights_hash(const std::filesystem::path& model) {
  if (holds_save(model)) return saved_position(model).model_sha256;
  std::ostringstream index;
  index << std::ifstream(model / "variables/variables.index", std::ios::binary).rdbuf();
  return sha256_of(index.view());
}

bool is_sampled(const std::map<std::string, std::string>& digests) {
  return !digests.empty() && digests.begin()->second.starts_with("sampled:");
}

std::string order_text(const std::optional<std::uint64_t>& seed) {
  return seed ? fmt::format("--seed {}", *seed) : "--no-shuffle";
}

}  // namespace

Checkpoints::Checkpoints(const TrainFlags& flags, SavedModel model, const Dataset& data,
                         Access access)
    : flags_(&flags),
      source_(std::move(model)),
      origin_{.rows = data.rows()},
      first_seen_(time_of_save(flags.save)),
      first_model_(source_) {
  if (!flags.no_shuffle) origin_.seed = flags.seed.value_or(0);
  origin_.shuffle = RowOrder::default_shuffle(data.rows());
  if (!flags.save.empty() || access == Access::read) {
    origin_.data_sha256 = data.digests();
    origin_.classes = data.classes();
    full_digests_ = std::async(std::launch::deferred, [data] { return data.full_digests(); });
    origin_.model_sha256 = first_weights_hash(flags.model);
  }
  first_ = origin_;
  if (access == Access::write) {
    open();
  } else {
    look();
  }
}

bool Checkpoints::has_changed() const {
  return !flags_->save.empty() && time_of_save(flags_->save) != first_seen_;
}

void Checkpoints::look(bool is_takeover) {
  if (flags_->save.empty()) return;
  constexpr int max_tries = 10;
  const auto step_of = [](const std::optional<Position>& saved) {
    return saved ? saved->step : -1;
  };
  for (int tries = 1; tries <= max_tries; ++tries) {
    const std::optional<Position> saved = own_save(is_takeover);
    start_from(saved);
    // Saves that follow each other still faster are a running job's, whose workers are ahead.
    if (step_of(own_save(is_takeover)) == step_of(saved)) return;
  }
}

void Checkpoints::open(const std::optional<Term>& term, bool is_takeover) {
  if (flags_->save.empty()) return;
  // Opening the folder finishes a save that was cut short, and stops the saves of lower terms, so
  // it comes before the look inside.
  std::optional<Position> saved;
  try {
    if (flags_->resume || is_takeover) {
      open_writer(Overwrite::weights, term);
      saved = own_save(is_takeover);
    }
  } catch (const Error& error) {
    close();
    // Until its first save, the folder of a job with --overwrite may hold another model.
    if (error.code() != Code::already_exists || !flags_->overwrite) throw;
  }
  if (!saved) open_writer(flags_->overwrite ? Overwrite::anything : Overwrite::nothing, term);
  start_from(saved);
  // Without --resume, the save may be that of an earlier run of the same command.
  saved_step_ = flags_->resume ? first_.step : 0;
  saved_at_ = Clock::now();
  if (flags_->checkpoint_every > 0 && lacks_room_to_repeat()) {
    throw Error(Code::resource_exhausted,
                fmt::format("{} has room for one save, but --checkpoint-every writes each beside "
                            "the last",
                            flags_->save));
  }
}

void Checkpoints::open_writer(Overwrite overwrite, const std::optional<Term>& term) {
  try {
    writer_.emplace(source_, flags_->save, overwrite, term);
  } catch (const Error& error) {
    if (error.code() != Code::already_exists) throw;
    const bool may_resume = !flags_->resume && holds_save(flags_->save);
    throw Error(error.code(),
                fmt::format("{}; save elsewhere, {}or replace it with --overwrite",
                            error.status().message, may_resume ? "go on with --resume, " : ""));
  }
}

std::string Checkpoints::difference_from(const Position& saved) const {
  if (saved.rows != origin_.rows) return fmt::format("{} rows, not {}", saved.rows, origin_.rows);
  const bool may_take_saved_seed = flags_->resume && !flags_->no_shuffle && !flags_->seed;
  if (!may_take_saved_seed && saved.seed != origin_.seed) {
    return fmt::format("{}, not {}", order_text(saved.seed), order_text(origin_.seed));
  }
  for (const auto& [key, digest] : saved.data_sha256) {
    const bool needs_all_rows = is_sampled(origin_.data_sha256) && !is_sampled(saved.data_sha256);
    const auto& ours = needs_all_rows ? full_digests_.get() : origin_.data_sha256;
    if (!ours.contains(key) || ours.at(key) != digest) {
      return fmt::format("other data for '{}'", key);
    }
  }
  if (!saved.model_sha256.empty() && saved.model_sha256 != origin_.model_sha256) {
    return fmt::format("other first weights than those of {}; to go on, give {} as the model",
                       flags_->model, flags_->save);
  }
  return "";
}

std::optional<Position> Checkpoints::own_save(bool is_takeover) const {
  if ((!flags_->resume && !is_takeover) || !holds_save(flags_->save)) return {};
  Position saved;
  try {
    saved = saved_position(flags_->save);
  } catch (const Error&) {
    if (!flags_->overwrite) throw;
    return {};
  }
  const std::string difference = difference_from(saved);
  if (flags_->resume) {
    if (difference.empty()) return saved;
    throw Error(Code::failed_precondition,
                fmt::format("{} was trained with {}", flags_->save, difference));
  }
  // This job began at step 0, and all of its batches have one size.
  const bool has_our_batch =
      saved.rows_taken % flags_->batch == 0 && saved.rows_taken / flags_->batch == saved.step;
  return difference.empty() && has_our_batch ? std::optional(saved) : std::nullopt;
}

void Checkpoints::start_from(std::optional<Position> saved) {
  first_model_ = saved ? SavedModel(flags_->save, flags_->tags) : source_;
  first_ = std::move(saved).value_or(origin_);
  first_.model_sha256 = origin_.model_sha256;
  first_.data_sha256 = origin_.data_sha256;
  first_.classes = origin_.classes;
}

bool Checkpoints::is_due() const {
  if (!writer_ || lacks_room_to_repeat()) return false;
  return Clock::now() - saved_at_.load() >=
         std::max(Timeout(flags_->checkpoint_seconds), time_to_save_.load() / max_share_of_saves);
}

bool Checkpoints::save(std::int64_t step, const NamedTensors& variables,
                       std::vector<std::int64_t> random_streams) {
  if (!is_unsaved(step)) return false;
  // A save that fails is not due again at once.
  const Clock::time_point start = saved_at_ = Clock::now();
  Position position = first_;
  position.step = step;
  position.rows_taken += (step - first_.step) * flags_->batch;
  position.random_streams = std::move(random_streams);
  writer_->write(variables, {{Position::file_name, text_of(position)}});
  saved_step_ = step;
  saved_at_ = Clock::now();
  time_to_save_ = Clock::now() - start;
  return true;
}

}  // namespace troupe::cli
