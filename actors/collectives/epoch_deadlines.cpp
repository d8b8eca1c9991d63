// What an epoch's collectives wait for, and until when.

#include <algorithm>

#include "actors/collectives/epoch.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

std::string Epoch::describe_stall(Id id, const Instance& instance) const {
  const Collective& request = instance.call.request;
  std::string text = fmt::format("group {} did not complete ", dependencies_.group_key);
  if (!request.is_point_to_point()) text += name_of_instance(id) + ", ";
  text += describe(request);
  if (!instance.stragglers.empty()) text += ", for want of " + instance.stragglers;
  return text;
}

TimePoint Epoch::check_deadline(Id id, Instance& instance, TimePoint now) {
  const CollectiveCall& call = instance.call;
  if (call.deadline <= now) throw Error(Code::deadline_exceeded, describe_stall(id, instance));
  if (instance.straggler_query_at && *instance.straggler_query_at <= now) {
    instance.straggler_query_at.reset();
    if (call.stall_reason) call.stall_reason->set(describe_stall(id, instance));
    if (!call.request.is_point_to_point()) dependencies_.query_stragglers(id);
  }
  return instance.straggler_query_at.value_or(call.deadline);
}

std::optional<TimePoint> Epoch::check_deadlines(TimePoint now) {
  if (is_idle()) return {};
  TimePoint due = TimePoint::max();
  for (auto& [id, instance] : instances_) due = std::min(due, check_deadline(id, instance, now));
  for (Instance& instance : awaiting_rank_) due = std::min(due, check_deadline(0, instance, now));
  return due;
}

void Epoch::record_stragglers(Id id, const std::string& names) {
  const auto found = instances_.find(id);
  // The report for another member's query would be stale by this member's deadline.
  if (found == instances_.end() || found->second.straggler_query_at) return;
  Instance& instance = found->second;
  instance.stragglers = names;
  if (instance.call.stall_reason) instance.call.stall_reason->set(describe_stall(id, instance));
}

std::optional<Epoch::Outstanding> Epoch::oldest(TimePoint now) const {
  const Instance* first = awaiting_rank_.empty() ? nullptr : &awaiting_rank_.front();
  Id first_id = 0;
  for (const auto& [id, instance] : instances_) {
    if (first != nullptr && first->since <= instance.since) continue;
    first = &instance;
    first_id = id;
  }
  if (first == nullptr) return {};
  const Collective& request = first->call.request;
  const std::string signature = describe(request);
  const int number = request.instance_key.value_or(static_cast<std::int32_t>(first_id));
  return Outstanding{first_id,
                     fmt::format("{} {}", signature.substr(0, signature.find(' ')), number),
                     now - first->since, request.is_point_to_point() ? request.peer : std::nullopt};
}

}  // namespace troupe
