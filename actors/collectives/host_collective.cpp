#include "actors/collectives/host_collective.hpp"

#include <utility>

#include "actors/collectives/preflight.hpp"
#include "actors/collectives/signature.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

HostCollective::HostCollective(Collective request, std::shared_ptr<const Membership> membership,
                               Device& host)
    : request_(std::move(request)), membership_(std::move(membership)), host_(&host) {
  if (const auto peer = request_.peer) {
    require(*peer >= 0 && *peer < membership_->size(), "rank {} is outside a group of {}", *peer,
            membership_->size());
  }
  if (request_.is_point_to_point()) {
    require(request_.peer != membership_->rank(), "rank {} names itself", membership_->rank());
    begin_with_peer(
        request_.kind == Kind::send ? ChunkTransfer::Kind::send : ChunkTransfer::Kind::receive,
        request_.value);
    return;
  }
  begin_on_host();
}

HostCollective::HostCollective(Collective request, std::shared_ptr<const Membership> membership,
                               Device& host, CollectivePhase::Array contribution)
    : request_(std::move(request)),
      membership_(std::move(membership)),
      host_(&host),
      signature_(with_memory_kind(encode_signature(request_), MemoryKind::accelerators)),
      result_shape_(contribution.input.shape()),
      is_last_phase_(true),
      is_preflight_only_(true) {
  begin_preflight(std::move(contribution));
}

void HostCollective::begin_on_host() {
  signature_ = encode_signature(request_);
  result_shape_ = request_.result_type(membership_->size()).shape;
  if (request_.kind == Kind::all_reduce &&
      suits_doubling(membership_->topology, request_.type.byte_size())) {
    is_last_phase_ = true;
    begin_preflight(whole_array());
  } else if (request_.kind == Kind::broadcast) {
    begin_preflight(root_claim(request_, *membership_));
  } else {
    is_last_phase_ = request_.kind == Kind::barrier;
    begin_preflight(array_of(empty_array()));
  }
}

void HostCollective::begin(Choreography choreography, CollectivePhase::Array array) {
  own_choreography_ = std::move(choreography);
  phase_.emplace(own_choreography_, std::move(array), membership_->rank(), *host_);
}

void HostCollective::begin_preflight(CollectivePhase::Array array) {
  phase_.emplace(membership_->preflight, std::move(array), membership_->rank(), *host_);
}

void HostCollective::begin_with_peer(ChunkTransfer::Kind kind, const Tensor& value) {
  begin({.transfers = {{kind, request_.peer.value(), 0}}}, array_of(value));
}

bool HostCollective::matches(const Packet& packet) const {
  return packet.header == signature_ && packet.tensors.size() == 1 &&
         (request_.is_point_to_point() || phase_->fits(packet.tensors[0]));
}

bool HostCollective::accept_as_mixed(Packet& packet) {
  const bool is_preflight = &phase_->transfers() == &membership_->preflight.transfers;
  std::string mixed = with_memory_kind(signature_, MemoryKind::mixed);
  if (!is_preflight || packet.header == signature_ ||
      with_memory_kind(packet.header, MemoryKind::mixed) != mixed) {
    return false;
  }
  is_mixed_ = true;
  signature_ = std::move(mixed);
  phase_->replace_array(array_of(empty_array()));
  packet.tensors = {empty_array()};
  return true;
}

void HostCollective::end_phase() {
  if (is_mixed_) {
    phase_.reset();
    if (is_preflight_only_) return;
    is_mixed_ = is_last_phase_ = false;
    return begin_on_host();
  }
  const Tensor value = phase_->finish();
  if (std::exchange(is_last_phase_, true)) {
    if (!request_.is_point_to_point()) result_ = value.reshaped(result_shape_);
    phase_.reset();
  } else if (request_.is_point_to_point()) {
    result_ = value;
    begin_with_peer(
        request_.kind == Kind::send ? ChunkTransfer::Kind::receive : ChunkTransfer::Kind::send,
        empty_array());
  } else {
    begin_main_phase(value);
  }
}

void HostCollective::begin_main_phase(const Tensor& contribution) {
  const Topology& topology = membership_->topology;
  const std::size_t bytes = request_.type.byte_size();
  switch (request_.kind) {
    case Kind::broadcast:
      return begin(tree_broadcast(topology, find_root(contribution, request_, *membership_), bytes),
                   whole_array());
    case Kind::all_gather:
      return begin(ring_all_gather(topology, bytes * topology.size()),
                   whole_array(topology.size()));
    case Kind::reduce_scatter: return begin(ring_reduce_scatter(topology, bytes), whole_array());
    case Kind::all_to_all:
      return begin(pairwise_all_to_all(topology, request_.slices), whole_array());
    default: return begin(ring_all_reduce(topology, bytes), whole_array());
  }
}

CollectivePhase::Array HostCollective::whole_array(int blocks) const {
  return {request_.value, request_.type.dtype, request_.type.shape.elements() * blocks,
          request_.merge, request_.averaged ? membership_->size() : 1};
}

}  // namespace troupe
