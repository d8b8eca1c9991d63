#include "actors/coordination/transfers.hpp"

#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {

std::uint64_t Transfers::add(std::uint64_t donor, JobWorker& receiver) {
  const std::uint64_t token = receiver.connection.receiving = random_token();
  to_workers_[token] = {donor, &receiver, donor == 0, receiver.connection.is_member};
  if (receiver.connection.is_member) member_donors_.insert(donor);
  donors_.insert(donor);
  return token;
}

void Transfers::start(JobWorker& donor, JobWorker& receiver) {
  const std::uint64_t token = add(donor.connection.token, receiver);
  // A step that could not be replayed may have been the reason for the last failure.
  donor.tell(
      job::Serve{token, receiver.connection.version, receiver.connection.failed_transfers == 0});
  receiver.tell(job::Receive{token, donor.connection.links});
}

void Transfers::start_from_own(JobWorker& receiver, TimePoint now) {
  const std::uint64_t token = add(0, receiver);
  receiver.tell(job::Receive{token});
  StateSender& sender =
      senders_.try_emplace(token, connect_(receiver, token), !receiver.is_local, now).first->second;
  sender.add_snapshot(own_.value(), now);
  sender.finish(now);
}

void Transfers::finish(const JobWorker& receiver, Roster& roster) {
  ToWorker& transfer = to_workers_.at(receiver.connection.receiving);
  if (std::exchange(transfer.is_finished, true)) return;
  if (const JobWorker* donor = roster.with_token(transfer.donor)) {
    donor->tell(job::Finish{receiver.connection.receiving});
  }
}

JobWorker* Transfers::receiver_of(std::uint64_t token) const {
  const auto found = to_workers_.find(token);
  return found != to_workers_.end() ? found->second.receiver : nullptr;
}

void Transfers::end(JobWorker& receiver) {
  const auto ended = to_workers_.extract(std::exchange(receiver.connection.receiving, 0));
  if (!ended) return;
  donors_.erase(donors_.find(ended.mapped().donor));
  if (ended.mapped().is_for_member) member_donors_.erase(member_donors_.find(ended.mapped().donor));
  senders_.erase(ended.key());
}

void Transfers::add_fetch(FetchSnapshot request) {
  if (waiting_.size() + fetches_.size() < max_fetches)
    return waiting_.push_back({std::move(request)});
  request.snapshot.set_status(
      {Code::resource_exhausted, fmt::format("{} snapshots are under way", max_fetches)});
}

bool Transfers::is_fetched_from(const JobWorker& worker) const {
  return std::ranges::any_of(
      fetches_, [&](const auto& it) { return it.second.donor == worker.connection.token; });
}

void Transfers::answer_from_own() {
  if (!own_) return;
  std::erase_if(waiting_, [&](const Request& request) {
    if (!request.wanted.member) request.wanted.snapshot.set_value(*own_);
    return !request.wanted.member;
  });
}

void Transfers::start_fetches(const std::vector<JobWorker*>& holders, TimePoint now) {
  for (Request& request : std::exchange(waiting_, {})) {
    const std::optional<std::string>& member = request.wanted.member;
    auto donor = std::ranges::find_if(holders, [&](const JobWorker* holder) {
      return member ? holder->address == *member : holder->is_local;
    });
    if (donor == holders.end() && (member || holders.empty())) {
      request.wanted.snapshot.set_status(
          {Code::unavailable, member.value_or("the job") + " has no member's state"});
      continue;
    }
    if (donor == holders.end()) donor = holders.begin() + (request.attempts % std::ssize(holders));
    start_fetch(std::move(request), **donor, now);
  }
}

void Transfers::start_handover(const JobWorker& leaver, TimePoint now) {
  // The coordinator starts it again if it fails.
  start_fetch({.attempts = max_attempts}, leaver, now);
}

void Transfers::start_fetch(Request request, const JobWorker& from, TimePoint now) {
  const std::uint64_t token = random_token();
  from.tell(
      job::Serve{.token = token, .is_local = from.is_local, .is_digest = request.wanted.is_digest});
  fetches_.try_emplace(
      token,
      Fetch{std::move(request), from.connection.token, {connect_(from, token), nullptr}, now});
}

void Transfers::fail_waiting_fetches(const Status& reason) {
  for (const Request& request : std::exchange(waiting_, {})) {
    request.wanted.snapshot.set_status(reason);
  }
}

void Transfers::receive(std::uint64_t token, Packet packet, std::int64_t applied, TimePoint now) {
  const Status status = catch_status([&] {
    if (const auto sender = senders_.find(token); sender != senders_.end()) {
      return sender->second.receive(std::move(packet), now);
    }
    const auto found = fetches_.find(token);
    if (found == fetches_.end()) return;
    Fetch& fetch = found->second;
    fetch.progress_at = now;
    fetch.receiver.receive(std::move(packet));
    std::optional<StateReceiver::Item> item = fetch.receiver.take();
    if (!item) return;
    auto* snapshot = std::get_if<Snapshot>(&*item);
    if (snapshot == nullptr) job::refuse_unexpected();
    if (!fetch.request.wanted.member && snapshot->version.step >= applied) own_ = *snapshot;
    fetch.request.wanted.snapshot.set_value(std::move(*snapshot));
    fetches_.erase(found);
  });
  if (!status.ok()) on_link_lost(token, status);
}

void Transfers::on_link_lost(std::uint64_t token, const Status& reason) {
  senders_.erase(token);
  const auto failed = fetches_.extract(token);
  if (!failed) return;
  Request& request = failed.mapped().request;
  if (++request.attempts < max_attempts) return waiting_.push_back(std::move(request));
  request.wanted.snapshot.set_status({reason.code, "cannot fetch the state: " + reason.message});
}

TimePoint Transfers::drop_overdue(TimePoint now, TimePoint::duration timeout) {
  std::vector<std::pair<std::uint64_t, TimePoint>> deadlines;
  for (const auto& [token, fetch] : fetches_)
    deadlines.emplace_back(token, fetch.progress_at + timeout);
  for (const auto& [token, sender] : senders_) {
    if (const auto since = sender.waiting_since()) deadlines.emplace_back(token, *since + timeout);
  }
  TimePoint next = TimePoint::max();
  for (const auto& [token, due] : deadlines) {
    if (due <= now) on_link_lost(token, {Code::deadline_exceeded, "nothing has arrived in time"});
    if (due > now) next = std::min(next, due);
  }
  return next;
}

}  // namespace troupe
