#include "actors/collectives/walk.hpp"

#include <utility>

#include "actors/collectives/terms.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

Tensor nothing() {
  return Tensor::from(std::span<const std::int32_t>());
}

Act::Array array_of(const Tensor& value, Formula merge = Formula::add) {
  return {value, value.dtype(), value.shape().elements(), merge};
}

}  // namespace

Walk::Walk(Collective request, std::shared_ptr<const Roster> roster, Device& host)
    : request_(std::move(request)), roster_(std::move(roster)), host_(&host) {
  if (const auto peer = request_.peer) {
    require(*peer >= 0 && *peer < roster_->size(), "rank {} is outside a group of {}", *peer,
            roster_->size());
  }
  if (request_.is_between_two()) {
    require(request_.peer != roster_->rank(), "rank {} names itself", roster_->rank());
    begin_with_peer(request_.kind == Kind::send ? Move::Kind::send : Move::Kind::receive,
                    request_.value);
    return;
  }
  terms_ = terms_of(request_);
  result_shape_ = request_.result_type(roster_->size()).shape;
  if (request_.kind == Kind::all_reduce &&
      suits_doubling(roster_->topology, request_.type.byte_size())) {
    is_last_act_ = true;
    begin_roll_call(whole_array());
  } else if (request_.kind == Kind::broadcast) {
    begin_roll_call(array_of(claim_to_root(), Formula::maximum));
  } else {
    is_last_act_ = request_.kind == Kind::barrier;
    begin_roll_call(array_of(nothing()));
  }
}

void Walk::begin(Choreography choreography, Act::Array array) {
  own_choreography_ = std::move(choreography);
  act_.emplace(own_choreography_, std::move(array), roster_->rank(), *host_);
}

void Walk::begin_roll_call(Act::Array array) {
  act_.emplace(roster_->roll_call, std::move(array), roster_->rank(), *host_);
}

void Walk::begin_with_peer(Move::Kind kind, const Tensor& value) {
  begin({.moves = {{kind, request_.peer.value(), 0}}}, array_of(value));
}

bool Walk::agrees_with(const Parcel& parcel) const {
  return parcel.note == terms_ && parcel.tensors.size() == 1 &&
         (request_.is_between_two() || act_->fits(parcel.tensors[0]));
}

void Walk::end_act() {
  const Tensor value = act_->finish();
  if (std::exchange(is_last_act_, true)) {
    if (!request_.is_between_two()) result_ = value.reshaped(result_shape_);
    act_.reset();
  } else if (request_.is_between_two()) {
    result_ = value;
    begin_with_peer(request_.kind == Kind::send ? Move::Kind::receive : Move::Kind::send,
                    nothing());
  } else {
    begin_main_act(value);
  }
}

void Walk::begin_main_act(const Tensor& answers) {
  const Topology& topology = roster_->topology;
  const std::size_t bytes = request_.type.byte_size();
  switch (request_.kind) {
    case Kind::broadcast:
      return begin(tree_broadcast(topology, find_root(answers), bytes), whole_array());
    case Kind::all_gather:
      return begin(ring_all_gather(topology, bytes * topology.size()),
                   whole_array(topology.size()));
    case Kind::reduce_scatter: return begin(ring_reduce_scatter(topology, bytes), whole_array());
    case Kind::all_to_all:
      return begin(pairwise_all_to_all(topology, request_.slices), whole_array());
    default: return begin(ring_all_reduce(topology, bytes), whole_array());
  }
}

Act::Array Walk::whole_array(int blocks) const {
  return {request_.value, request_.type.dtype, request_.type.shape.elements() * blocks,
          request_.merge, request_.averaged ? roster_->size() : 1};
}

/// The maximum of all claims shows the highest and the lowest rank that takes itself for the root.
Tensor Walk::claim_to_root() const {
  const int rank = roster_->rank();
  const bool is_root =
      request_.peer ? request_.peer == rank : request_.value.dtype() != DType::invalid;
  return is_root ? Tensor{rank, -rank} : Tensor{-1, -roster_->size()};
}

int Walk::find_root(const Tensor& claims) const {
  const int highest = claims.values<std::int32_t>()[0];
  const std::int64_t lowest = -std::int64_t{claims.values<std::int32_t>()[1]};
  if (lowest < 0 || lowest > highest || highest >= roster_->size()) {
    fail(Code::invalid_argument, "no member sends the {}", describe(request_));
  }
  if (lowest != highest) {
    fail(Code::invalid_argument, "both {} and {} send the {}",
         roster_->name_of(static_cast<int>(lowest)), roster_->name_of(highest), describe(request_));
  }
  return highest;
}

}  // namespace troupe
