#pragma once

#include "devices/ops/communication/collective.hpp"
#include "runtime/distributed/member_handle.hpp"
#include "troupe/group.hpp"

// Converts the API's arguments for a collective into what members and ops take.
namespace troupe {

struct ReductionSpec {
  Formula merge;
  const char* merge_op;
  bool averaged = false;
};

ReductionSpec spec_of(Reduction reduction);

/// A collective to which this member contributes `value`.
Collective with_value(Collective::Kind kind, const Tensor& value);
Collective with_reduction(Collective::Kind kind, const Tensor& value, Reduction reduction);
/// `peer` is a broadcast's root, or the other end of a send or a receive.
Collective with_peer(Collective request, int peer, std::optional<int> tag = {});

class [[gnu::visibility("hidden")]] GroupMember::Impl : public MemberHandle {
 public:
  using MemberHandle::MemberHandle;
};

}  // namespace troupe
