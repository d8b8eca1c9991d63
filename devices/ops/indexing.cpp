#include "devices/ops/indexing.hpp"

#include "devices/ops/registry.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

Types gather(const Operation& op) {
  return {{op.dtype(0), Gather::of(op).result}};
}

Types segment_sum(const Operation& op) {
  const Shape& data = op.shape(0);
  const Shape& segments = op.shape(1);
  op.require_index_dtype(1);
  require(
      segments.rank() <= data.rank() && std::equal(segments.begin(), segments.end(), data.begin()),
      "data of shape {} does not start with its segment ids' shape {}", data, segments);
  Ints dims{op.integer(2)};
  dims.insert(dims.end(), data.begin() + segments.rank(), data.end());
  return {{op.dtype(0), Shape(dims)}};
}

}  // namespace

Gather Gather::of(const Operation& op) {
  const Shape& source = op.shape(0);
  const Shape& indices = op.shape(1);
  op.require_index_dtype(1);
  const int axis = resolve_axis(op.integer(2), source.rank());
  auto declared = op.attributes().get<std::int64_t>("batch_dims", 0);
  if (declared < 0) declared += indices.rank();
  require(declared >= 0 && declared <= std::min(axis, indices.rank()) &&
              std::equal(indices.begin(), indices.begin() + declared, source.begin()),
          "batch_dims {} does not fit axis {} of {} and indices {}", declared, axis, source,
          indices);
  const int batch_dims = static_cast<int>(declared);
  Ints dims(source.begin(), source.begin() + axis);
  dims.insert(dims.end(), indices.begin() + batch_dims, indices.end());
  dims.insert(dims.end(), source.begin() + axis + 1, source.end());
  return {.batches = source.elements(0, batch_dims),
          .outer = source.elements(batch_dims, axis),
          .choices = source[axis],
          .picks = indices.elements(batch_dims, indices.rank()),
          .inner = source.elements(axis + 1, source.rank()),
          .result = Shape(dims)};
}

OpDefinitions indexing_ops() {
  return {{"GatherV2", {3}, Family::own_kernel, gather, {"batch_dims"}},
          {"UnsortedSegmentSum", {3}, Family::own_kernel, segment_sum}};
}

}  // namespace troupe
