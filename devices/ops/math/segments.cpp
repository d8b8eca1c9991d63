// Ops that reduce the rows that share a segment id.
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// How many segments the sorted ids in `input` make.
std::int64_t count_segments(const Operation& op, int input) {
  const Ints ids = index_vector(op, input);
  if (ids.empty()) return 0;
  require(ids.front() >= 0, "segment id {} is negative", ids.front());
  require(std::ranges::is_sorted(ids), "the segment ids are not sorted");
  return Shape{ids.back()}[0] + 1;
}

Types sorted_segments(const Operation& op) {
  require(starts_with(op.shape(0), op.shape(1)), "segment ids of shape {} do not fit data {}",
          op.shape(1), op.shape(0));
  return {{op.dtype(0), followed_by({count_segments(op, 1)}, op.shape(0), 1)}};
}

Types unsorted_segments(const Operation& op) {
  require_indices(op, 1);
  require(starts_with(op.shape(0), op.shape(1)),
          "data of shape {} does not start with its segment ids' shape {}", op.shape(0),
          op.shape(1));
  const std::int64_t count = index_scalar(op, 2);
  // No kernel runs for an empty output, so the segment ids are checked here.
  if (count == 0 && op.shape(0).elements() > 0) {
    const std::int64_t highest = std::ranges::max(index_values(op, 1));
    require(highest < 0, "segment {} is not in [0, 0)", highest);
  }
  return {{op.dtype(0), followed_by({count}, op.shape(0), op.shape(1).rank())}};
}

void require_sparse_segment_inputs(const Operation& op) {
  require_min_rank(op, 0, 1);
  require_indices(op, 1);
  require_indices(op, 2);
  require(op.shape(1).rank() == 1 && op.shape(1) == op.shape(2),
          "indices {} and segment ids {} must be vectors of one length", op.shape(1), op.shape(2));
}

Types sparse_segments(const Operation& op) {
  require_sparse_segment_inputs(op);
  const std::int64_t count = op.input_count() > 3 ? index_scalar(op, 3) : count_segments(op, 2);
  require(count != 0 || op.shape(1)[0] == 0, "there are indices, but no segments");
  return {{op.dtype(0), followed_by({count}, op.shape(0), 1)}};
}

Types sparse_segments_grad(const Operation& op) {
  require_sparse_segment_inputs(op);
  const std::int64_t count = index_scalar(op, 3);
  require(count != 0 || op.shape(1)[0] == 0, "there are indices, but no rows");
  return {{op.dtype(0), followed_by({count}, op.shape(0), 1)}};
}

}  // namespace

OpRegistrations segment_ops() {
  return {
      {"SegmentSum|SegmentMean|SegmentProd(data: T, segment_ids: Tindices) -> output: T; "
       "T in numbers, Tindices in index",
       sorted_segments},
      {"SegmentMin|SegmentMax(data: T, segment_ids: Tindices) -> output: T; "
       "T in reals, Tindices in index",
       sorted_segments},
      {"UnsortedSegmentSum|UnsortedSegmentProd|SegmentSumV2|SegmentProdV2(data: T, "
       "segment_ids: Tindices, num_segments: Tnumsegments) -> output: T; "
       "T in numbers, Tindices in index|int16, Tnumsegments in index = int32",
       unsorted_segments},
      {"UnsortedSegmentMin|UnsortedSegmentMax|SegmentMinV2|SegmentMaxV2(data: T, "
       "segment_ids: Tindices, num_segments: Tnumsegments) -> output: T; "
       "T in reals, Tindices in index|int16, Tnumsegments in index = int32",
       unsorted_segments},
      {"SparseSegmentSum|SparseSegmentMean|SparseSegmentSqrtN(data: T, indices: Tidx, "
       "segment_ids: Tsegmentids) -> output: T; "
       "T in reals, Tidx, Tsegmentids in index = int32, sparse_gradient = false",
       sparse_segments},
      {"SparseSegmentSumWithNumSegments|SparseSegmentMeanWithNumSegments|"
       "SparseSegmentSqrtNWithNumSegments(data: T, indices: Tidx, segment_ids: Tsegmentids, "
       "num_segments: Tnumsegments) -> output: T; "
       "T in reals, Tidx, Tnumsegments, Tsegmentids in index = int32, sparse_gradient = false",
       sparse_segments},
      {"SparseSegmentSumGrad|SparseSegmentMeanGrad|SparseSegmentSqrtNGrad(grad: T, "
       "indices: Tidx, segment_ids: Tsegmentids, output_dim0: int32) -> output: T; "
       "T in floats, Tidx, Tsegmentids in index = int32",
       sparse_segments_grad},
  };
}

}  // namespace troupe
