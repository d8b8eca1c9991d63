#include "train/best_save.hpp"

#include <fmt/core.h>

#include <fstream>

#include "support/json.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* record_name = "troupe_best.json";
constexpr int record_version = 1;

fs::path record_path(const fs::path& folder) {
  return folder / "variables" / record_name;
}

/// A first save that was cut short has no graph yet.
bool holds_model(const fs::path& folder) {
  return exists(folder / "saved_model.pb") || exists(folder / "saved_model.pbtxt");
}

std::string criterion_text(const BestEpoch& best) {
  return fmt::format("the {} {}", best.is_higher_better ? "highest" : "lowest", best.monitor);
}

std::pair<BestEpoch, BestSave::Digests> read_record(const fs::path& path) {
  try {
    std::ifstream file(path);
    if (!file) throw std::system_error(errno, std::generic_category());
    const Json json = Json::parse(file);
    if (json.at("format_version") != record_version) {
      throw std::out_of_range("it has format version " + json.at("format_version").dump());
    }
    const BestEpoch best{json.at("monitor"), json.at("mode") == "max", json.at("epoch"),
                         json.at("step"), json.at("value")};
    if (best.epoch < 1) throw std::out_of_range(fmt::format("'epoch' cannot be {}", best.epoch));
    return {best, json.at("eval_sha256").get<BestSave::Digests>()};
  } catch (const std::exception& error) {
    throw Error(Code::data_loss,
                fmt::format("{}: cannot read it: {}", path.native(), error.what()));
  }
}

Overwrite overwrite_for(const TrainFlags& flags, bool goes_on) {
  if (flags.overwrite) return Overwrite::anything;
  // Training a model in its own folder replaces its weights, and so those of its best epoch too.
  std::error_code absent;
  return goes_on || fs::equivalent(flags.model, flags.save, absent) ? Overwrite::weights
                                                                    : Overwrite::nothing;
}

}  // namespace

BestSave::BestSave(const TrainFlags& flags, Job job, Monitor& monitor)
    : folder_(flags.best_folder()), job_(std::move(job)), batch_(flags.batch) {
  const bool goes_on = flags.resume || job_.is_takeover;
  try {
    // Opening the folder finishes a save that was cut short, so it comes before the look inside.
    writer_.emplace(job_.model, folder_, overwrite_for(flags, goes_on), job_.term);
  } catch (const Error& error) {
    if (error.code() != Code::already_exists) throw;
    throw Error(error.code(),
                fmt::format("{}; move {} away{}", error.status().message, folder_.native(),
                            goes_on ? "" : ", or replace it with --overwrite"));
  }
  if (!goes_on) {
    // If this job is resumed before its first epoch ends, it must not compete with the one before.
    fs::remove(record_path(folder_));
    return;
  }
  if (!holds_model(folder_) || !exists(record_path(folder_))) return;
  const auto [best, digests] = read_record(record_path(folder_));
  const std::string difference = difference_from(best, digests, monitor);
  if (difference.empty()) {
    monitor.restore(best);
  } else if (flags.resume) {
    throw Error(Code::failed_precondition,
                fmt::format("{} has the epoch {}; move it away to keep another from here on",
                            folder_.native(), difference));
  }
}

bool BestSave::fits(const TrainFlags& flags, const SavedModel& model) {
  std::uintmax_t bytes = 0;
  for (const auto& [name, value] : model.variables()) bytes += value.byte_size();
  // The last save, the best one, and the one that is being written.
  const int copies =
      3 - (holds_model(flags.save) ? 1 : 0) - (holds_model(flags.best_folder()) ? 1 : 0);
  std::error_code unknown;
  const fs::space_info space = fs::space(flags.save, unknown);
  return unknown || space.available >= copies * bytes;
}

std::string BestSave::difference_from(const BestEpoch& best, const Digests& evaluation_digests,
                                      const Monitor& monitor) const {
  const Position saved = read_position(folder_ / "variables" / Position::file_name);
  const Position& ours = job_.first;
  if (saved.model_sha256 != ours.model_sha256 || saved.data_sha256 != ours.data_sha256 ||
      saved.seed != ours.seed) {
    return "of a job with other first weights, data or seed";
  }
  if (criterion_text(best) != criterion_text(monitor.best())) {
    return fmt::format("with {}, not {}", criterion_text(best), criterion_text(monitor.best()));
  }
  return evaluation_digests == job_.evaluation_digests ? "" : "that was best on other --eval data";
}

void BestSave::write(const BestEpoch& best, const NamedTensors& variables,
                     std::vector<std::int64_t> random_streams) {
  Position position = job_.first;
  position.rows_taken += (best.step - position.step) * batch_;
  position.step = best.step;
  position.random_streams = std::move(random_streams);
  const Json record{{"format_version", record_version},
                    {"monitor", best.monitor},
                    {"mode", best.is_higher_better ? "max" : "min"},
                    {"value", best.value},
                    {"epoch", best.epoch},
                    {"step", best.step},
                    {"eval_sha256", job_.evaluation_digests}};
  writer_->write(variables,
                 {{Position::file_name, text_of(position)}, {record_name, to_line(record)}});
}

}  // namespace troupe::cli
