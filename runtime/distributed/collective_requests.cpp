#include "runtime/distributed/collective_requests.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

ReductionSpec spec_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum: return {Formula::add, "Add"};
    case Reduction::mean: return {Formula::add, "Add", true};
    case Reduction::product: return {Formula::multiply, "Mul"};
    case Reduction::minimum: return {Formula::minimum, "Min"};
    case Reduction::maximum: return {Formula::maximum, "Max"};
  }
  fail(Code::invalid_argument, "reduction {} is unknown", static_cast<int>(reduction));
}

Collective with_value(Collective::Kind kind, const Tensor& value) {
  require(value.dtype() != DType::invalid, "the tensor is an empty handle");
  return {.kind = kind, .value = value, .type = type_of(value)};
}

Collective with_reduction(Collective::Kind kind, const Tensor& value, Reduction reduction) {
  Collective request = with_value(kind, value);
  const ReductionSpec spec = spec_of(reduction);
  request.merge = spec.merge;
  request.averaged = spec.averaged;
  return request;
}

Collective with_peer(Collective request, int peer, std::optional<int> tag) {
  request.peer = peer;
  request.instance_key = tag;
  return request;
}

}  // namespace troupe
