#include "actors/coordination/evaluations.hpp"

#include "actors/links/link_failures.hpp"

namespace troupe {

void Evaluations::dispatch(const std::vector<JobWorker*>& members) {
  for (auto& [id, batch] : batches_) {
    const EvaluateRows& request = batch.request;
    for (std::size_t tried = 0; batch.member == 0; ++tried) {
      if (tried == members.size()) return;
      const JobWorker& member = *members[next_member_++ % members.size()];
      int& load = loads_[member.connection.token];
      if (load == max_for_each_member || (request.rows.empty() && !member.connection.reads_rows)) {
        continue;
      }
      ++load;
      batch.member = member.connection.token;
      member.tell(job::Evaluate{id, request.first, request.count, request.rows});
    }
  }
}

void Evaluations::complete(std::uint64_t token, job::Evaluated answer) {
  --loads_[token];
  const auto found = batches_.find(answer.id);
  if (found == batches_.end()) return;
  Batch& batch = found->second;
  batch.member = 0;
  if (is_transient(answer.status) && ++batch.attempts < max_attempts) return;
  if (answer.status.ok()) batch.request.outputs.set_value(std::move(answer.tensors));
  batch.request.outputs.set_status(answer.status);
  batches_.erase(found);
}

void Evaluations::take_back(std::uint64_t token) {
  loads_.erase(token);
  for (auto& [id, batch] : batches_) {
    if (batch.member == token) batch.member = 0;
  }
}

void Evaluations::fail_all(const Status& reason) {
  for (const auto& [id, batch] : std::exchange(batches_, {})) {
    batch.request.outputs.set_status(reason);
  }
}

}  // namespace troupe
