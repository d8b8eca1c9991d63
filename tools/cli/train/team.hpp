#pragma once

#include <list>
#include <optional>

#include "commands.hpp"
#include "train/worker_process.hpp"

namespace troupe::cli {

/// The members of a training job, each with a replica of the model: this process alone, local
/// worker processes, or nodes that were running already.
class Team {
 public:
  static constexpr int group_key = 1;

  struct Member {
    /// Both are empty for this process.
    std::string task;
    std::string address;
    /// Null unless the job started it.
    WorkerProcess* process = nullptr;
  };

  static int size_of(const TrainFlags& flags);

  explicit Team(const TrainFlags& flags);

  /// Starts and connects the members, gives each the model, and forms their group.
  void assemble(const SavedModel& saved);

  int size() const { return static_cast<int>(members_.size()); }
  const std::vector<Member>& members() const { return members_; }
  const Model& model(int rank) const { return models_[rank]; }

  /// `error`, or one that says which worker process died, if that is its cause.
  Error explain(const Error& error);

 private:
  const TrainFlags* flags_;
  Context context_;
  std::list<WorkerProcess> processes_;
  std::vector<Member> members_;
  std::vector<Model> models_;
  std::optional<Group> group_;
};

}  // namespace troupe::cli
