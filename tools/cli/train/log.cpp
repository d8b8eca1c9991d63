#include "train/log.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "support/json.hpp"

namespace troupe::cli {

TrainingLog::TrainingLog(std::string path, bool appends, const std::optional<Term>& term)
    : path_(std::move(path)) {
  if (path_.empty()) return;
  if (const auto file = term ? replaceable_log(path_) : std::nullopt) {
    fence_.emplace(file->parent_path(), *term, file->filename());
    fence_->keep();
    taken_over_ = take_over_log(*file, *fence_, appends, file_);
  } else {
    file_.open(path_, appends ? std::ios::app : std::ios::out);
  }
  write("");
}

void TrainingLog::start(std::int64_t steps_done, const Trainer& trainer,
                        const LocalWorkers& workers) {
  Json members = Json::array();
  for (const std::string& address : trainer.members()) {
    const std::string task =
        address.empty() ? "" : fmt::format("/job:worker/task:{}", members.size());
    Json& member = members.emplace_back(Json{{"task", task}, {"address", address}});
    if (const auto pid = workers.pid_at(address)) member["pid"] = *pid;
  }
  write(to_line({{"event", "start"},
                 {"steps_done", steps_done},
                 {"address", trainer.address()},
                 {"workers", members}}));
}

void TrainingLog::step(const TrainingStep& step, double time_s, const Metrics& outputs) {
  if (path_.empty()) return;
  write(to_line({{"step", step.number},
                 {"members", step.shares.size()},
                 {"time_s", time_s},
                 {"outputs", outputs}}));
}

void TrainingLog::event(const TrainingEvent& event, double time_s) {
  // Only a step's own line has the key "step", so that readers can pick those by it.
  Json line{{"event", event.name}, {"steps_done", event.step}, {"time_s", time_s}};
  if (!event.nodes.empty()) line["nodes"] = event.nodes;
  if (!event.reason.empty()) line["reason"] = event.reason;
  write(to_line(line));
}

void TrainingLog::epoch(const EpochReport& epoch, double time_s) {
  Json line{{"event", "epoch"},
            {"epoch", epoch.number},
            {"steps_done", epoch.step},
            {"time_s", time_s},
            {"outputs", epoch.metrics}};
  if (epoch.is_partial) line["partial"] = true;
  if (epoch.is_best) line["best"] = true;
  write(to_line(line));
}

void TrainingLog::evaluation(const Metrics& outputs) {
  write(to_line({{"event", "eval"}, {"outputs", outputs}}));
}

void TrainingLog::done(const Trainer& trainer) {
  if (path_.empty()) return;
  std::vector<std::string> hashes = trainer.hashes();
  std::erase(hashes, "");
  write(to_line({{"event", "done"}, {"weight_hashes", hashes}}));
}

void TrainingLog::write(const std::string& line) {
  if (path_.empty()) return;
  const std::scoped_lock lock(mutex_);
  // A successor that has claimed the log may not have copied it yet.
  if (fence_) fence_->require_held();
  file_ << line << std::flush;
  const int error = errno;
  // If the fence is still held, any successor's copy will have this line.
  if (fence_) fence_->require_held();
  if (file_) return;
  throw Error(
      error == ENOENT ? Code::not_found : Code::unknown,
      fmt::format("{}: cannot write it: {}", path_, std::generic_category().message(error)));
}

}  // namespace troupe::cli
