#pragma once

#include <vector>

#include "actors/collectives/algorithms/choreography.hpp"
#include "messages/core/member_info.hpp"

namespace troupe {

/// Who is in one epoch of a group, as one of them sees it.
struct Membership {
  /// Members whose addresses have the same host part count as being on one host.
  Membership(int rank, std::vector<MemberInfo> members_by_rank);

  int rank() const { return topology.rank; }
  int size() const { return topology.size(); }
  const std::string& name_of(int rank) const { return members[rank].name; }

  std::vector<MemberInfo> members;
  Topology topology;
  /// The recursive doubling with which every collective of all members begins.
  Choreography preflight;
};

}  // namespace troupe
