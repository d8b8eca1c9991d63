#include "actors/collectives/preflight.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

Tensor empty_array() {
  return Tensor::from(std::span<const std::int32_t>());
}

CollectivePhase::Array root_claim(const Collective& request, const Membership& membership) {
  const int rank = membership.rank();
  const bool is_root =
      request.peer ? request.peer == rank : request.value.dtype() != DType::invalid;
  return array_of(is_root ? Tensor{rank, -rank} : Tensor{-1, -membership.size()}, Formula::maximum);
}

int find_root(const Tensor& claims, const Collective& request, const Membership& membership) {
  const int highest = claims.values<std::int32_t>()[0];
  const std::int64_t lowest = -std::int64_t{claims.values<std::int32_t>()[1]};
  if (lowest < 0 || lowest > highest || highest >= membership.size()) {
    fail(Code::invalid_argument, "no member sends the {}", describe(request));
  }
  if (lowest != highest) {
    fail(Code::invalid_argument, "both {} and {} send the {}",
         membership.name_of(static_cast<int>(lowest)), membership.name_of(highest),
         describe(request));
  }
  return highest;
}

}  // namespace troupe
