// Ops that cut parts out of a tensor, or pick its rows by index.
#include <bit>

#include "devices/shapes/rules.hpp"

namespace troupe::inference {
namespace {

/// The positions that one subscript of a StridedSlice selects along an axis of a known size.
struct Progression {
  Progression(std::int64_t size, std::optional<std::int64_t> begin, std::optional<std::int64_t> end,
              std::int64_t stride)
      : step(std::max(stride, -INT64_MAX)) {
    const std::int64_t low = step > 0 ? 0 : -1;
    const std::int64_t high = size + low;
    const auto clamped = [&](auto x) { return std::clamp(x < 0 ? x + size : x, low, high); };
    const auto [start, finish] = step > 0 ? std::pair(low, high) : std::pair(high, low);
    first = begin ? clamped(*begin) : start;
    const std::int64_t last = end ? clamped(*end) : finish;
    const std::int64_t distance = step > 0 ? last - first : first - last;
    count = distance <= 0 ? 0 : ((distance - 1) / std::abs(step)) + 1;
  }

  std::int64_t step;
  std::int64_t first = 0;
  std::int64_t count = 0;
};

class PartialSubscripts {
 public:
  PartialSubscripts(const Context& c, Ints strides)
      : context_(&c), begin_(c.ints(1)), end_(c.ints(2)), strides_(std::move(strides)) {
    require(strides_.size() < 32, "a slice cannot have {} subscripts", strides_.size());
    require(std::popcount(mask("ellipsis_mask")) <= 1, "a slice has at most one ellipsis");
  }

  PartialShape selected_shape() const {
    const int count = static_cast<int>(strides_.size());
    PartialShape rest = context_->shape(0);
    PartialShape shape{Ints{}};
    for (int i = 0; i < count; ++i) {
      if (marked("ellipsis_mask", i)) {
        const int later_axes = count - i - 1 - std::popcount(mask("new_axis_mask") >> (i + 1));
        const int skipped = std::max(rank_of(rest) - later_axes, 0);
        shape = join(shape, axes_before(rest, skipped));
        rest = axes_from(rest, skipped);
      } else if (marked("new_axis_mask", i)) {
        shape = with_new_axis(shape, -1, 1);
      } else {
        require(rank_of(rest) > 0, "too many subscripts for shape {}", context_->shape(0));
        shape = join(shape, select(i, size_along(rest, 0)));
        rest = axes_from(rest, 1);
      }
    }
    return join(shape, rest);
  }

  /// Applies the only subscript to a vector of sizes, if that is known in part.
  void select_listed(const StaticTensor& input, StaticTensor& output) const {
    if (!input.listed.dims || strides_.size() != 1 || marked("ellipsis_mask", 0) ||
        marked("new_axis_mask", 0)) {
      return;
    }
    if (marked("shrink_axis_mask", 0)) {
      if (input.is_measured && begin_)
        set_known_size(output, size_along(input.listed, begin_->at(0)));
    } else if (const auto range = progression(0, rank_of(input.listed))) {
      Ints& sizes = output.listed.dims.emplace();
      for (std::int64_t i = 0; i < range->count; ++i) {
        sizes.push_back(size_along(input.listed, range->first + (i * range->step)));
      }
    }
  }

 private:
  std::uint32_t mask(std::string_view name) const {
    const auto bits = static_cast<std::uint32_t>(context_->attribute<std::int64_t>(name));
    return bits & ((1U << strides_.size()) - 1);
  }
  bool marked(std::string_view name, int i) const { return ((mask(name) >> i) & 1U) != 0; }

  std::optional<Progression> progression(int i, std::int64_t size) const {
    const bool has_begin = !marked("begin_mask", i);
    const bool has_end = !marked("end_mask", i);
    if (size < 0 || ((has_begin || has_end) && !(begin_ && end_))) return {};
    return Progression(size, has_begin ? std::optional(begin_->at(i)) : std::nullopt,
                       has_end ? std::optional(end_->at(i)) : std::nullopt, strides_[i]);
  }

  /// What subscript `i` leaves of an axis.
  PartialShape select(int i, std::int64_t size) const {
    require(strides_[i] != 0, "stride {} is zero", i);
    if (!marked("shrink_axis_mask", i)) {
      const auto range = progression(i, size);
      return {Ints{range ? range->count : unknown}};
    }
    if (size >= 0 && begin_ && end_) {
      const std::int64_t index = begin_->at(i);
      require(strides_[i] > 0, "subscript {} is an index but has stride {}", i, strides_[i]);
      require(index >= -size && index < size, "index {} is out of range for size {}", index, size);
    }
    return {Ints{}};
  }

  const Context* context_;
  std::optional<Ints> begin_;
  std::optional<Ints> end_;
  Ints strides_;
};

void strided_slice_partly(Context& c) {
  const auto strides = c.shape(0).dims ? c.ints(3) : std::nullopt;
  if (!strides) return;
  const PartialSubscripts subscripts(c, *strides);
  c.set(subscripts.selected_shape());
  subscripts.select_listed(c.input(0), c.output());
}

void slice_partly(Context& c) {
  const std::int64_t rank = merge_sizes(size_along(c.shape(1), 0), rank_of(c.shape(0)));
  if (rank < 0) return;
  const Ints input = c.dims(0, rank);
  const Ints corner = with_rank(c.shape_value(1), rank);
  Ints sizes = with_rank(c.shape_value(2), rank);
  for (int axis = 0; axis < rank && c.constant(2) != nullptr; ++axis) {
    if (sizes[axis] < 0) sizes[axis] = subtract_sizes(input[axis], corner[axis]);
  }
  c.set({sizes});
}

void unpack_partly(Context& c) {
  const auto axis = c.attribute<std::int64_t>("axis");
  merge_sizes(size_along(c.shape(0), axis), c.output_count());
  c.set_all(without_axis(c.shape(0), axis));
  for (int i = 0; c.input(0).is_measured && i < c.output_count(); ++i) {
    set_known_size(c.output(i), size_along(c.input(0).listed, i));
  }
}

void split_partly(Context& c) {
  const PartialShape& input = c.shape(1);
  const auto axis = c.integer(0);
  if (!axis) return c.set_all(of_rank(rank_of(input)));
  c.set_all(with_size(input, *axis, divide_size(size_along(input, *axis), c.output_count())));
}

void split_by_sizes_partly(Context& c) {
  const PartialShape& input = c.shape(0);
  require_rank_from(input, 1);
  const auto axis = c.integer(2);
  if (!axis || !input.dims) return c.set_all(of_rank(rank_of(input)));
  const auto sizes = c.ints(1);
  if (!sizes) return c.set_all(with_size(input, *axis, unknown));
  require(std::ssize(*sizes) == c.output_count(), "{} sizes cannot make {} parts", sizes->size(),
          c.output_count());
  const auto open = std::ranges::count(*sizes, unknown);
  require(open <= 1, "only one part can have size -1");
  std::int64_t left = size_along(input, *axis);
  for (const std::int64_t size : *sizes) {
    require(size >= unknown, "a part cannot have size {}", size);
    if (size >= 0) left = subtract_sizes(left, size);
  }
  require(open == 1 || left <= 0, "the sizes leave out {} of axis {} of {}", left, *axis, input);
  for (int i = 0; i < c.output_count(); ++i) {
    c.output(i).shape = with_size(input, *axis, (*sizes)[i] < 0 ? left : (*sizes)[i]);
  }
}

PartialShape gathered(const PartialShape& params, const PartialShape& indices, std::int64_t axis,
                      std::int64_t batch_dims) {
  if (!params.dims) return {};
  const int position = resolve_axis(axis, rank_of(params));
  return join(join(axes_before(params, position), axes_from(indices, batch_dims)),
              axes_from(params, position + 1));
}

void gather_partly(Context& c) {
  const auto batch_dims = c.attribute<std::int64_t>("batch_dims");
  if (const auto axis = c.integer(2)) {
    c.set(gathered(c.shape(0), c.shape(1), *axis, batch_dims));
  } else if (c.shape(0).dims && c.shape(1).dims) {
    c.set(of_rank(rank_of(c.shape(0)) - 1 + rank_of(axes_from(c.shape(1), batch_dims))));
  }
}

void gather_from_variable(Context& c) {
  const auto batch_dims = c.attribute<std::int64_t>("batch_dims");
  c.set(gathered(c.input(0).contents, c.shape(1), batch_dims, batch_dims));
}

void gather_nd_partly(Context& c) {
  const PartialShape& params = c.op() == "GatherNd" ? c.shape(0) : c.input(0).contents;
  const std::int64_t depth = size_along(c.shape(1), -1);
  if (depth >= 0) c.set(join(axes_before(c.shape(1), -1), axes_from(params, depth)));
}

/// The shape of the first input without the axes that the second one numbers.
PartialShape segment_row(const Context& c) {
  const int rank = rank_of(c.shape(1));
  if (rank < 0) return {};
  merge_shapes(c.shape(1), axes_before(c.shape(0), rank));
  return axes_from(c.shape(0), rank);
}

void combine_segments(Context& c) {
  c.set(join(c.output().shape, segment_row(c)));
}

void partition_partly(Context& c) {
  c.set_all(with_new_axis(segment_row(c), 0, unknown));
}

}  // namespace

RuleRegistrations slicing_rules() {
  return {
      {"StridedSlice", "[*], [n], [n], [n] -> [*]", strided_slice_partly},
      {"Slice", "[*], [n], [n] -> [*]", slice_partly},
      {"Unpack", "", unpack_partly},
      {"Split", "", split_partly},
      {"SplitV", "", split_by_sizes_partly},
      {"Gather", "[? R], [I] -> [I R]"},
      {"GatherV2", "[? *], [*], [] -> [*]", gather_partly},
      {"ResourceGather", "", gather_from_variable},
      {"GatherNd ResourceGatherNd", "", gather_nd_partly},
      {"DynamicPartition", "", partition_partly},
      {"UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin "
       "UnsortedSegmentJoin SegmentSumV2 SegmentProdV2 SegmentMaxV2 SegmentMinV2",
       "[*], [*], []<n> -> [n]", combine_segments},
      {"SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean", "[? R], [?] -> [? R]"},
      {"SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", "[? R], [k], [k] -> [? R]"},
      {"SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments "
       "SparseSegmentSqrtNWithNumSegments SparseSegmentSumGrad SparseSegmentMeanGrad "
       "SparseSegmentSqrtNGrad",
       "[? R], [k], [k], []<n> -> [n R]"},
      {"SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2",
       "[? R], [k], [k], [] -> [? R], [?]"},
      {"ScatterNd", "[? *], [? *], {S} -> [S]"},
  };
}

}  // namespace troupe::inference
