#include "actors/collectives/walk.hpp"

#include <utility>

#include "devices/cpu/merge.hpp"

namespace troupe {

Walk::Walk(std::shared_ptr<const AllReduce> request)
    : request_(std::move(request)), terms_(describe(*request_)) {}

void Walk::begin(Choreography choreography) {
  moves_ = std::move(choreography.moves);
  const std::int64_t total = request_->value.shape().elements();
  const Tensor flat = request_->value.reshaped({total});
  const auto start_of = [&](int chunk) { return total * chunk / choreography.chunks; };
  for (int i = 0; i < choreography.chunks; ++i) {
    chunks_.push_back(flat.rows(start_of(i), start_of(i + 1) - start_of(i)));
  }
}

const Move* Walk::next() const {
  return position_ < moves_.size() ? &moves_[position_] : nullptr;
}

void Walk::advance(Tensor chunk) {
  chunks_[moves_[position_++].chunk] = std::move(chunk);
}

std::uint64_t Walk::parcel_key() const {
  return (static_cast<std::uint64_t>(next()->chunk) << 32U) |
         static_cast<std::uint32_t>(request_->instance_key);
}

Parcel Walk::outgoing() const {
  return {parcel_key(), terms_, {chunk()}};
}

bool Walk::agrees_with(const Parcel& parcel) const {
  return parcel.key == parcel_key() && parcel.note == terms_ && parcel.tensors.size() == 1 &&
         type_of(parcel.tensors[0]) == type_of(chunk());
}

Tensor Walk::assemble() const {
  return cpu::assemble(chunks_, request_->value.shape(),
                       request_->averaged ? request_->group_size : 1);
}

}  // namespace troupe
