#pragma once

#include <fstream>
#include <optional>
#include <troupe/fence.hpp>

namespace troupe::cli {

/// How far a log has come since its latest "start" line.
struct LogEnd {
  /// The last step that has a line, or else the start's "steps_done". Absent if it has neither.
  std::optional<std::int64_t> step;
  /// Whether the line of an epoch follows that step.
  bool ends_with_epoch = false;
  double time_s = 0;
};

/// The regular file that `path` names or will name, with links resolved. Absent for a pipe, a
/// device or an open descriptor such as /dev/stdout.
std::optional<std::filesystem::path> replaceable_log(const std::filesystem::path& path);

/// Replaces `log` with a new file, which it opens as `output`, so that descriptors of the old one
/// no longer reach it. If `keeps_lines`, the new file starts with the old one's whole lines.
LogEnd take_over_log(const std::filesystem::path& log, const Fence& fence, bool keeps_lines,
                     std::ofstream& output);

}  // namespace troupe::cli
