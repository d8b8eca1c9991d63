#include "actors/collectives/walk.hpp"

#include <utility>

#include "actors/collectives/roll_call.hpp"
#include "actors/collectives/terms.hpp"
#include "messages/fail.hpp"

namespace troupe {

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
  begin_on_host();
}

Walk::Walk(Collective request, std::shared_ptr<const Roster> roster, Device& host,
           Act::Array answers)
    : request_(std::move(request)),
      roster_(std::move(roster)),
      host_(&host),
      terms_(with_whereabouts(terms_of(request_), Whereabouts::accelerators)),
      result_shape_(answers.given.shape()),
      is_last_act_(true),
      is_only_roll_call_(true) {
  begin_roll_call(std::move(answers));
}

void Walk::begin_on_host() {
  terms_ = terms_of(request_);
  result_shape_ = request_.result_type(roster_->size()).shape;
  if (request_.kind == Kind::all_reduce &&
      suits_doubling(roster_->topology, request_.type.byte_size())) {
    is_last_act_ = true;
    begin_roll_call(whole_array());
  } else if (request_.kind == Kind::broadcast) {
    begin_roll_call(claim_to_root(request_, *roster_));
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

bool Walk::mix_with(Parcel& parcel) {
  const bool is_roll_call = &act_->moves() == &roster_->roll_call.moves;
  std::string mixed = with_whereabouts(terms_, Whereabouts::mixed);
  if (!is_roll_call || parcel.note == terms_ ||
      with_whereabouts(parcel.note, Whereabouts::mixed) != mixed) {
    return false;
  }
  is_mixed_ = true;
  terms_ = std::move(mixed);
  act_->replace_array(array_of(nothing()));
  parcel.tensors = {nothing()};
  return true;
}

void Walk::end_act() {
  if (is_mixed_) {
    act_.reset();
    if (is_only_roll_call_) return;
    is_mixed_ = is_last_act_ = false;
    return begin_on_host();
  }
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
      return begin(tree_broadcast(topology, find_root(answers, request_, *roster_), bytes),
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

Act::Array Walk::whole_array(int blocks) const {
  return {request_.value, request_.type.dtype, request_.type.shape.elements() * blocks,
          request_.merge, request_.averaged ? roster_->size() : 1};
}

}  // namespace troupe
