#include "actors/collectives/membership.hpp"

#include <map>

#include "messages/support/fail.hpp"

namespace troupe {

Membership::Membership(int rank, std::vector<MemberInfo> members_by_rank)
    : members(std::move(members_by_rank)), topology{rank} {
  require(rank >= 0 && rank < std::ssize(members), "rank {} is outside a group of {}", rank,
          members.size());
  std::map<std::string_view, int> first_on_host;
  for (const MemberInfo& member : members) {
    topology.hosts.push_back(first_on_host.try_emplace(member.links.host, size()).first->second);
  }
  preflight = doubling_all_reduce(topology);
}

}  // namespace troupe
