#include "train/log.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "json.hpp"

namespace troupe::cli {
namespace {

/// FNV-1a over the variables' bytes, in the order of their names.
std::string hash_of(const NamedTensors& variables) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const auto& [name, value] : variables) {
    for (const auto byte :
         std::span(static_cast<const unsigned char*>(value.data()), value.byte_size())) {
      hash = (hash ^ byte) * 0x100000001b3;
    }
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace

TrainingLog::TrainingLog(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  file_.open(path_);
  write("");
}

void TrainingLog::start(const Team& team) {
  Json members = Json::array();
  for (const auto& [task, address, process] : team.members()) {
    Json& member = members.emplace_back(Json{{"task", task}, {"address", address}});
    if (process != nullptr) member["pid"] = process->pid();
  }
  write(to_line({{"event", "start"}, {"workers", members}}));
}

void TrainingLog::step(std::int64_t step, int members, double time_s, const Metrics& outputs) {
  if (path_.empty()) return;
  write(to_line({{"step", step}, {"members", members}, {"time_s", time_s}, {"outputs", outputs}}));
}

void TrainingLog::evaluation(const Metrics& outputs) {
  write(to_line({{"event", "eval"}, {"outputs", outputs}}));
}

void TrainingLog::done(const Team& team, Timeout timeout) {
  if (path_.empty()) return;
  std::vector<std::string> hashes;
  for (int rank = 0; rank < team.size(); ++rank) {
    hashes.push_back(hash_of(team.model(rank).variables(timeout)));
  }
  write(to_line({{"event", "done"}, {"weight_hashes", hashes}}));
}

void TrainingLog::write(const std::string& line) {
  if (path_.empty() || file_ << line << std::flush) return;
  const int error = errno;
  throw Error(
      error == ENOENT ? Code::not_found : Code::unknown,
      fmt::format("{}: cannot write it: {}", path_, std::generic_category().message(error)));
}

}  // namespace troupe::cli
