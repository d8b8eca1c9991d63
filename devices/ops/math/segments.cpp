// Ops that reduce the rows that share a segment id.
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/fail.hpp"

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
  // No kernel runs to check these.
  if (count == 0 && op.shape(0).elements() > 0) {
    const std::int64_t highest = std::ranges::max(index_values(op, 1));
    require(highest < 0, "segment {} is not in [0, 0)", highest);
  }
  return {{op.dtype(0), followed_by({count}, op.shape(0), op.shape(1).rank())}};
}

void require_picks(const Operation& op) {
  require_min_rank(op, 0, 1);
  require_indices(op, 1);
  require_indices(op, 2);
  require(op.shape(1).rank() == 1 && op.shape(1) == op.shape(2),
          "indices {} and segment ids {} must be vectors of one length", op.shape(1), op.shape(2));
}

Types sparse_segments(const Operation& op) {
  require_picks(op);
  const std::int64_t count = op.input_count() > 3 ? index_scalar(op, 3) : count_segments(op, 2);
  require(count != 0 || op.shape(1)[0] == 0, "there are indices, but no segments");
  return {{op.dtype(0), followed_by({count}, op.shape(0), 1)}};
}

Types sparse_segments_grad(const Operation& op) {
  require_picks(op);
  const std::int64_t count = index_scalar(op, 3);
  require(count != 0 || op.shape(1)[0] == 0, "there are indices, but no rows");
  return {{op.dtype(0), followed_by({count}, op.shape(0), 1)}};
}

}  // namespace

OpDefinitions segment_ops() {
  OpDefinitions ops;
  const auto add = [&](std::initializer_list<std::string_view> names, int inputs, ShapeRule rule,
                       const std::vector<std::string_view>& attributes = {}) {
    for (const std::string_view name : names) {
      ops.push_back({name, {inputs}, Family::own_kernel, rule, attributes});
    }
  };
  add({"SegmentSum", "SegmentMean", "SegmentProd", "SegmentMin", "SegmentMax"}, 2, sorted_segments);
  add({"UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMin", "UnsortedSegmentMax",
       "SegmentSumV2", "SegmentProdV2", "SegmentMinV2", "SegmentMaxV2"},
      3, unsorted_segments);
  add({"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}, 3, sparse_segments,
      {"sparse_gradient"});
  add({"SparseSegmentSumWithNumSegments", "SparseSegmentMeanWithNumSegments",
       "SparseSegmentSqrtNWithNumSegments"},
      4, sparse_segments, {"sparse_gradient"});
  add({"SparseSegmentSumGrad", "SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad"}, 4,
      sparse_segments_grad);
  return ops;
}

}  // namespace troupe
