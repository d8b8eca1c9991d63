// What an epoch's collectives wait for, and until when.

#include <algorithm>

#include "actors/collectives/epoch.hpp"
#include "messages/fail.hpp"

namespace troupe {

std::string Epoch::holdup_of(Id id, const Instance& instance) const {
  const Collective& request = instance.entry.request;
  std::string text = fmt::format("group {} did not complete ", ports_.group_key);
  if (!request.is_between_two()) text += name_of_instance(id) + ", ";
  text += describe(request);
  if (!instance.absent.empty()) text += ", for want of " + instance.absent;
  return text;
}

Deadline Epoch::check_deadline(Id id, Instance& instance, Deadline now) {
  const Entry& entry = instance.entry;
  if (entry.deadline <= now) throw Error(Code::deadline_exceeded, holdup_of(id, instance));
  if (instance.inquiry && *instance.inquiry <= now) {
    instance.inquiry.reset();
    if (entry.holdup) entry.holdup->set(holdup_of(id, instance));
    if (!entry.request.is_between_two()) ports_.inquire(id);
  }
  return instance.inquiry.value_or(entry.deadline);
}

std::optional<Deadline> Epoch::check_deadlines(Deadline now) {
  if (is_idle()) return {};
  Deadline due = Deadline::max();
  for (auto& [id, instance] : instances_) due = std::min(due, check_deadline(id, instance, now));
  for (Instance& instance : unnamed_) due = std::min(due, check_deadline(0, instance, now));
  return due;
}

void Epoch::note_absent(Id id, const std::string& names) {
  const auto found = instances_.find(id);
  // An answer to another member's question would be stale by this one's deadline.
  if (found == instances_.end() || found->second.inquiry) return;
  Instance& instance = found->second;
  instance.absent = names;
  if (instance.entry.holdup) instance.entry.holdup->set(holdup_of(id, instance));
}

std::optional<Epoch::Overdue> Epoch::oldest(Deadline now) const {
  const Instance* first = unnamed_.empty() ? nullptr : &unnamed_.front();
  Id first_id = 0;
  for (const auto& [id, instance] : instances_) {
    if (first != nullptr && first->since <= instance.since) continue;
    first = &instance;
    first_id = id;
  }
  if (first == nullptr) return {};
  const Collective& request = first->entry.request;
  const std::string terms = describe(request);
  const int number = request.instance_key.value_or(static_cast<std::int32_t>(first_id));
  return Overdue{first_id, fmt::format("{} {}", terms.substr(0, terms.find(' ')), number),
                 now - first->since, request.is_between_two() ? request.peer : std::nullopt};
}

}  // namespace troupe
