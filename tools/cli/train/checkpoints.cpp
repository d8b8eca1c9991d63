#include "train/checkpoints.hpp"

#include <fmt/core.h>

#include <fstream>

#include "json.hpp"

namespace troupe::cli {
namespace {

constexpr const char* position_file = "troupe_training.json";
/// Every later release must go on reading each earlier version.
constexpr int format_version = 1;
/// Far beyond any real job, and far from overflow.
constexpr std::uint64_t max_count = std::uint64_t{1} << 53U;

std::string text_of(const Position& position) {
  return to_line({{"format_version", format_version},
                  {"step", position.step},
                  {"rows_taken", position.rows_taken},
                  {"rows", position.rows},
                  {"seed", position.seed ? Json(*position.seed) : Json()}});
}

std::uint64_t number_in(const Json& json, const std::string& key, std::uint64_t most = max_count) {
  const Json& value = json.at(key);
  if (value.is_number_unsigned() && value.get<std::uint64_t>() <= most) return value;
  throw std::out_of_range(fmt::format("'{}' cannot be {}", key, value.dump()));
}

std::filesystem::path position_path(const std::filesystem::path& folder) {
  return folder / "variables" / position_file;
}

Position read_position(const std::filesystem::path& folder) {
  const std::string path = position_path(folder);
  std::ifstream file(path);
  if (!file) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(Code::not_found, fmt::format("there is no save to resume: {}: {}", path, cause));
  }
  std::uint64_t version = 0;
  try {
    const Json json = Json::parse(file);
    version = number_in(json, "format_version");
    if (version == format_version) {
      const auto count = [&](const char* key) {
        return static_cast<std::int64_t>(number_in(json, key));
      };
      Position position{count("step"), count("rows_taken"), count("rows")};
      if (!json.at("seed").is_null()) position.seed = number_in(json, "seed", UINT64_MAX);
      return position;
    }
  } catch (const std::exception& error) {
    throw Error(Code::data_loss, fmt::format("{}: it is damaged: {}", path, error.what()));
  }
  throw Error(Code::failed_precondition,
              fmt::format("{}: it has format version {}, and this release reads version {}", path,
                          version, format_version));
}

std::string order_text(const std::optional<std::uint64_t>& seed) {
  return seed ? fmt::format("--seed {}", *seed) : "--no-shuffle";
}

}  // namespace

Checkpoints::Checkpoints(const TrainFlags& flags, const SavedModel& model, std::int64_t rows)
    : flags_(&flags), first_model_(model), first_{.rows = rows} {
  if (!flags.no_shuffle) first_.seed = flags.seed.value_or(0);
  if (!flags.save.empty()) writer_.emplace(model, flags.save);
  if (!flags.resume) return;

  const Position saved = read_position(flags.save);
  const auto refuse = [&](const std::string& then, const std::string& now) {
    throw Error(Code::failed_precondition,
                fmt::format("{} was trained with {}, not {}", flags.save, then, now));
  };
  if (saved.rows != rows) refuse(fmt::format("{} rows", saved.rows), std::to_string(rows));
  if ((flags.no_shuffle || flags.seed) && saved.seed != first_.seed) {
    refuse(order_text(saved.seed), order_text(first_.seed));
  }
  first_model_ = SavedModel(flags.save, flags.tags);
  first_ = saved;
  saved_step_ = saved.step;
}

bool Checkpoints::starts_over() const {
  std::error_code unreadable;
  return writer_ && !flags_->resume &&
         std::filesystem::exists(position_path(flags_->save), unreadable);
}

bool Checkpoints::save(Trainer& trainer) {
  if (!writer_ || trainer.steps_done() == saved_step_) return false;
  const NamedTensors variables = trainer.variables();
  Position position = first_;
  position.step = trainer.steps_done();
  position.rows_taken += (position.step - first_.step) * flags_->batch;
  writer_->write(variables, {{position_file, text_of(position)}});
  saved_step_ = position.step;
  return true;
}

}  // namespace troupe::cli
