#include "actors/training/followers.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

void Followers::add(const job::Serve& order, LinkPtr link, TimePoint now) {
  if (transfers_.size() == max_transfers) {
    fail(Code::resource_exhausted, "it sends its state to {} others already", max_transfers);
  }
  const auto [added, is_new] =
      transfers_.try_emplace(order.token, Transfer{order, {std::move(link), !order.is_local, now}});
  if (!is_new || !order.replays) return;
  for (const auto& [version, result] : results_) added->second.sender.send_result(result);
}

void Followers::keep_result(const job::StepDone& result) {
  results_.try_emplace(result.version, result);
  if (std::ssize(results_) > job::kept_results) results_.erase(results_.begin());
  for (auto& [token, transfer] : transfers_) {
    if (transfer.order.replays && !transfer.sender.is_finished())
      transfer.sender.send_result(result);
  }
}

void Followers::receive(std::uint64_t token, Packet packet, TimePoint now) {
  const auto found = transfers_.find(token);
  if (found == transfers_.end()) return;
  if (!catch_status([&] { found->second.sender.receive(std::move(packet), now); }).ok()) {
    transfers_.erase(found);
  }
}

void Followers::finish(std::uint64_t token, TimePoint now) {
  const auto found = transfers_.find(token);
  if (found == transfers_.end()) return;
  Transfer& transfer = found->second;
  transfer.is_to_finish = true;
  if (transfer.has_started) transfer.sender.finish(now);
}

void Followers::start(Transfer& transfer, TimePoint now) {
  transfer.has_started = true;
  if (transfer.is_to_finish || !transfer.order.replays) transfer.sender.finish(now);
}

std::optional<job::Serve> Followers::start_transfers(const StateVersion& version, TimePoint now) {
  for (auto& [token, transfer] : transfers_) {
    if (transfer.has_started) continue;
    const job::Serve& order = transfer.order;
    if (order.replays && last_step_ && last_step_->before == order.theirs) {
      transfer.sender.add_step(*last_step_, now);
    } else if (order.theirs != version) {
      return order;
    }
    start(transfer, now);
  }
  return {};
}

void Followers::start_with(std::uint64_t token, const Snapshot& snapshot, TimePoint now) {
  const auto found = transfers_.find(token);
  if (found == transfers_.end()) return;
  found->second.sender.add_snapshot(snapshot, now);
  start(found->second, now);
}

bool Followers::are_following() const {
  return std::ranges::any_of(transfers_,
                             [](const auto& it) { return !it.second.sender.is_finished(); });
}

bool Followers::allow_step() const {
  return std::ranges::all_of(transfers_,
                             [](const auto& it) { return it.second.sender.allows_step(); });
}

void Followers::advance(std::optional<job::Replay> step, TimePoint now) {
  for (auto& [token, transfer] : transfers_) {
    if (!transfer.has_started || transfer.sender.is_finished()) continue;
    if (step) {
      transfer.sender.add_step(*step, now);
    } else {
      transfer.sender.finish(now);
    }
  }
  last_step_ = std::move(step);
}

void Followers::limit_last_step(std::size_t bytes) {
  if (last_step_ && job::bytes_in(last_step_->tensors) > bytes) last_step_.reset();
}

std::vector<std::uint64_t> Followers::take_caught_up() {
  std::vector<std::uint64_t> tokens;
  for (auto& [token, transfer] : transfers_) {
    if (transfer.has_started && transfer.sender.has_just_caught_up()) tokens.push_back(token);
  }
  return tokens;
}

std::optional<TimePoint> Followers::drop_overdue(TimePoint now, TimePoint::duration timeout) {
  std::optional<TimePoint> next;
  std::erase_if(transfers_, [&](const auto& entry) {
    const std::optional<TimePoint> since = entry.second.sender.waiting_since();
    if (since && *since + timeout <= now) return true;
    if (since) next = std::min(next.value_or(TimePoint::max()), *since + timeout);
    return false;
  });
  return next;
}

}  // namespace troupe
