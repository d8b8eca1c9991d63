#pragma once

#include "actors/coordination/roster.hpp"

namespace troupe {

/// The batches that the application wants evaluated, and which member has each.
class Evaluations {
 public:
  static constexpr int max_for_each_member = 2;
  static constexpr int max_attempts = 3;

  bool empty() const { return batches_.empty(); }
  /// The application bounds their number.
  void add(EvaluateRows request) { batches_[++last_id_] = {std::move(request)}; }
  /// The members must all have the job's state, and take no step.
  void dispatch(const std::vector<JobWorker*>& members);
  void complete(std::uint64_t token, job::Evaluated answer);
  /// Has others take the batches of a connection that is lost.
  void take_back(std::uint64_t token);
  void fail_all(const Status& reason);

 private:
  struct Batch {
    EvaluateRows request;
    /// The token of the member's connection, or 0.
    std::uint64_t member = 0;
    int attempts = 0;
  };

  std::map<std::uint64_t, Batch> batches_;
  std::uint64_t last_id_ = 0;
  /// How many batches each connection has not answered, by token.
  std::map<std::uint64_t, int> loads_;
  std::size_t next_member_ = 0;
};

}  // namespace troupe
