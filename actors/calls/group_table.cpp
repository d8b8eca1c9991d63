#include "actors/calls/group_table.hpp"

#include <algorithm>

#include "actors/support/actor.hpp"
#include "devices/ops/communication/collective.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

const MemberActor& GroupTable::add_member(const JoinGroup& join, MemberActor member) {
  const int key = join.spec.key;
  const Status replaced{Code::aborted, "it joined another group"};
  const LocalGroup* local = local_groups_.peek(key);
  if (local != nullptr && local->coordinator != join.group) {
    end_local_group(key, replaced);
  }
  std::erase_if(members_, [&](const auto& entry) {
    const auto& [place, registration] = entry;
    if (place.first != key || (registration.group == join.group && place.second != join.device))
      return false;
    end_actor(registration.member, replaced);
    return true;
  });
  if (members_.size() >= max_members) {
    fail(Code::resource_exhausted, "the session is in {} groups already", max_members);
  }
  if (!member) member = spawn_member(env_, join, nullptr);
  adopt_(caf::actor_cast<caf::actor>(member));
  return (members_[{key, join.device}] = {join.group, std::move(member)}).member;
}

const MemberActor& GroupTable::member_for(const Collective& request) {
  const int key = request.group_key;
  auto found = members_.find({key, ""});
  if (found != members_.end()) return found->second.get_or_throw();
  const auto any = members_.lower_bound({key, ""});
  const bool is_declared =
      any != members_.end() && any->first.first == key && local_groups_.peek(key) == nullptr;
  LocalGroup* local = is_declared ? nullptr : &local_group_for(request);
  found = members_.find({key, request.device});
  if (found == members_.end() && is_declared && DeviceName::parse(request.device).type != "CPU") {
    // The CPU's member serves an accelerator that has no member of its own.
    found = members_.find({key, to_string(env_->devices.front()->name())});
  }
  if (found != members_.end()) return found->second.get_or_throw();
  require(local != nullptr, "{} is not a member of group {}", request.device, key);
  require(local->devices.contains(request.device) || std::ssize(local->devices) < local->size,
          "{} cannot join group {}, which has its {} members", request.device, key, local->size);
  local->devices.insert(request.device);
  return add_member({local->coordinator,
                     {.key = key, .size = local->size, .info = {request.device}},
                     request.device});
}

GroupTable::LocalGroup& GroupTable::local_group_for(const Collective& request) {
  const int key = request.group_key;
  const int size = request.group_size.value_or(Collective::max_group_size);
  LocalGroup* found = local_groups_.find(key);
  if (found != nullptr && found->size == size) return *found;
  if (found != nullptr && std::ssize(found->devices) < found->size) {
    const Status clash{
        Code::invalid_argument,
        fmt::format("{} gave group_size {} for group {}, and {} gave {}", *found->devices.begin(),
                    found->size, key, request.device, size)};
    end_local_group(key, clash);
    throw Error(clash);
  }
  if (size > std::ssize(env_->devices)) {
    fail(Code::failed_precondition,
         "{} needs {} members, but this session is in no group with key {}", describe(request),
         size, key);
  }
  end_local_group(key, {Code::aborted, "its key was taken by a group of another size"});
  if (local_groups_.size() == max_local_groups) {
    end_local_group(local_groups_.entries().back().key,
                    {Code::aborted, fmt::format("{} later groups have formed", max_local_groups)});
  }
  const GroupActor coordinator = spawn_open_group(env_, key, size);
  adopt_(caf::actor_cast<caf::actor>(coordinator));
  local_groups_.insert(key, {size, coordinator});
  return *local_groups_.find(key);
}

void GroupTable::end_local_group(int key, const Status& reason) {
  const LocalGroup* found = local_groups_.peek(key);
  if (found == nullptr) return;
  // Its members end with it, after they have taken what is in their mailboxes.
  end_actor(found->coordinator, reason);
  local_groups_.erase(key);
  std::erase_if(members_, [key](const auto& entry) { return entry.first.first == key; });
}

void GroupTable::on_down(const caf::actor_addr& member, const Status& reason) {
  const auto found = std::ranges::find_if(
      members_, [&](const auto& entry) { return entry.second.member.address() == member; });
  if (found == members_.end()) return;
  const bool is_declared = local_groups_.peek(found->first.first) == nullptr;
  if (is_declared && reason.code == Code::aborted) {
    found->second.end = reason;
  } else {
    members_.erase(found);
  }
}

const MemberActor& GroupTable::Registration::get_or_throw() const {
  if (!end.ok()) throw Error(end);
  return member;
}

}  // namespace troupe
