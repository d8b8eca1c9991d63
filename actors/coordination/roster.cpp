#include "actors/coordination/roster.hpp"

#include "messages/core/device_name.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

std::string JobWorker::task() const {
  return address.empty() ? std::string(local_task) : fmt::format("/job:worker/task:{}", index);
}

std::string JobWorker::name() const {
  return address.empty() ? "this process" : fmt::format("{} at {}", task(), address);
}

JobWorker& Roster::add(const std::string& address) {
  if (JobWorker* known = at_address(address)) return *known;
  if (workers_.size() == max_workers) {
    fail(Code::resource_exhausted, "the job has {} nodes already", max_workers);
  }
  JobWorker& worker = workers_.emplace_back();
  worker.address = address;
  worker.index = next_index_++;
  return *(by_address_[address] = &worker);
}

void Roster::forget(const JobWorker& worker) {
  by_address_.erase(worker.address);
  workers_.remove_if([&](const JobWorker& each) { return &each == &worker; });
}

JobWorker* Roster::at_address(const std::string& address) {
  const auto found = by_address_.find(address);
  return found != by_address_.end() ? found->second : nullptr;
}

JobWorker* Roster::with_token(std::uint64_t token) {
  const auto found = by_token_.find(token);
  return found != by_token_.end() ? found->second : nullptr;
}

void Roster::connect(JobWorker& worker, std::uint64_t token, RemoteTrainerActor actor) {
  worker.connection = {JobWorker::Stage::connecting, token, std::move(actor)};
  by_token_[token] = &worker;
}

void Roster::disconnect(JobWorker& worker) {
  remove_member(worker);
  by_token_.erase(worker.connection.token);
  worker.connection = {};
}

void Roster::add_member(JobWorker& worker) {
  if (!std::exchange(worker.connection.is_member, true)) members_.push_back(&worker);
}

void Roster::remove_member(JobWorker& worker) {
  if (std::exchange(worker.connection.is_member, false)) std::erase(members_, &worker);
}

MembersChanged Roster::membership() const {
  MembersChanged all;
  for (const JobWorker* member : members_) {
    all.addresses.push_back(member->address);
    all.needs_batches = all.needs_batches || !member->connection.reads_rows;
  }
  return all;
}

}  // namespace troupe
