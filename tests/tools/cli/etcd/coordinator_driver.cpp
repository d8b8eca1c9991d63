// Lets tests drive an Election, a log and saves. Each line of input is a JSON array of a
// command and its arguments, and gets one line of JSON in answer.

#include <iostream>

#include "etcd/election.hpp"
#include "pauses.hpp"
#include "support/json.hpp"
#include "train/checkpoints.hpp"
#include "train/log.hpp"

namespace troupe::cli {
namespace {

class CoordinatorDriver {
 public:
  Json run(const Json& line) {
    const std::string command = line.at(0);
    if (command == "join") {
      join(line.at(1), line.at(2), line.at(3));
    } else if (command == "campaign") {
      return election_->campaign(line.at(1)).value_or(0);
    } else if (command == "resign") {
      election_->resign();
    } else if (command == "wait") {
      return describe(election_->wait_for_change(line.at(1), Timeout(line.at(2).get<double>())));
    } else if (command == "leave") {
      election_.reset();
    } else if (command == "open_log") {
      const LogEnd end = log_.emplace(line.at(1), line.at(2), term_in(line)).taken_over();
      return {end.step.value_or(-1), end.time_s};
    } else if (command == "log") {
      log_->event({line.at(1)}, 0);
    } else if (command == "open_save") {
      model_.emplace(line.at(1).get<std::string>());
      writer_.emplace(*model_, line.at(2).get<std::string>(), Overwrite::anything, term_in(line));
    } else if (command == "save") {
      const std::int64_t count = line.at(1);
      writer_->write({{"count", Tensor::scalar(count)}},
                     {{"troupe_training.json", std::to_string(count)}});
    } else if (command == "load") {
      return SavedModel(line.at(1).get<std::string>())
          .variables()
          .at("count")
          .values<std::int64_t>()[0];
    } else if (command == "look") {
      return look(line.at(1), line.at(2), line.at(3));
    } else if (command == "open_checkpoints") {
      checkpoints_->open(Term{"job", line.at(1)}, line.at(2));
      return checkpoints_->first_position().step;
    } else if (command == "checkpoint") {
      return checkpoints_->save(line.at(1), checkpoints_->first_model().variables(), {});
    } else if (command == "pause") {
      pause_before_file_call(line.at(1));
    } else if (command == "close") {
      writer_.reset();
      log_.reset();
    } else {
      throw Error(Code::invalid_argument, "no such command");
    }
    return {};
  }

 private:
  static std::optional<Term> term_in(const Json& line) {
    return line.size() > 3 ? std::optional(Term{line.at(3), line.at(4)}) : std::nullopt;
  }

  void join(const std::string& job, const std::string& address, const Json& given) {
    TrainFlags flags;
    given.at("etcd").get_to(flags.etcd);
    flags.tls = given.value("tls", "");
    flags.etcd_cacert = given.value("cacert", "");
    flags.etcd_cert = given.value("cert", "");
    flags.etcd_key = given.value("key", "");
    election_.emplace(flags, job, address);
  }

  /// The model's folder also has its data.
  std::int64_t look(const std::string& model, const std::string& folder, const Json& given) {
    flags_.model = model;
    flags_.save = folder;
    flags_.batch = given.value("batch", 14);
    flags_.resume = given.value("resume", false);
    flags_.overwrite = given.value("overwrite", false);
    const SavedModel saved(model);
    const Dataset data({{"x", model + "/x.npy"}, {"labels", model + "/labels.npy"}},
                       saved.signature("train"));
    checkpoints_.emplace(flags_, saved, data, Checkpoints::Access::read);
    if (given.value("is_takeover", false)) checkpoints_->look(true);
    return checkpoints_->first_position().step;
  }

  Json describe(const Standing& standing) const {
    constexpr std::array roles{"follower", "leader", "uncertain"};
    return {{"role", roles.at(static_cast<std::size_t>(standing.role))},
            {"term", standing.term},
            {"leader", standing.leader},
            {"is_registered", standing.is_registered},
            {"error", standing.error.message},
            {"version", standing.version},
            {"members", election_->members()}};
  }

  TrainFlags flags_;
  std::optional<Checkpoints> checkpoints_;
  std::optional<Election> election_;
  std::optional<TrainingLog> log_;
  std::optional<SavedModel> model_;
  std::optional<ModelWriter> writer_;
};

}  // namespace
}  // namespace troupe::cli

int main() try {
  using troupe::cli::Json;
  troupe::cli::CoordinatorDriver driver;
  for (std::string line; std::getline(std::cin, line);) {
    Json answer;
    try {
      answer["result"] = driver.run(Json::parse(line));
    } catch (const std::exception& error) {
      answer["error"] = error.what();
    }
    std::cout << troupe::cli::to_line(answer) << std::flush;
  }
} catch (...) {
  return 1;
}
