#pragma once

#include <array>
#include <map>
#include <string>

#include "troupe/tensor.hpp"

namespace troupe {

/// One member's rows of a batch. `Number` is an integer, or an int64 scalar of a graph.
template <class Number>
struct ShareOf {
  Number first;
  /// 0 if the batch has fewer rows than there are members. Such a member is fed one row all the
  /// same, because a mean over none is NaN, and what it computes counts for nothing.
  Number rows;
  Number batch_rows;
  Number members;
};
using Share = ShareOf<std::int64_t>;

/// Shares differ by one row at most.
Share share_of(std::int64_t batch_rows, std::int64_t rank, std::int64_t members);

inline std::int64_t rows_fed(const Share& share) {
  return std::max<std::int64_t>(share.rows, 1);
}

/// A step learns its share from these inputs, in the order of ShareOf's members. They are empty,
/// and hold the numbers in their shapes, so that the numbers are constants in each plan.
inline constexpr std::array share_inputs{"__troupe_first", "__troupe_rows", "__troupe_batch_rows",
                                         "__troupe_members"};
/// The variable through which those inputs reach the bodies of If and While.
inline constexpr const char* share_variable = "__troupe_share";

/// The key of the group in which a job's steps run.
inline constexpr int training_group_key = 1;

/// The inputs that a trainer feeds itself: those of the share, `group_size` and `group_key`.
std::map<std::string, Tensor> inputs_for(const Share& share, int group_key);

}  // namespace troupe
