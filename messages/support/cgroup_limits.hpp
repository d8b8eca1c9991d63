#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace troupe {

/// The tightest limits of the process's cgroups and of their ancestors, in v1 or v2.
struct CgroupLimits {
  /// The CPU quota, rounded up.
  std::optional<int> cores;
  std::optional<std::size_t> memory_bytes;

  /// Reads the files of /proc and /sys below `root`. What cannot be read sets no limit.
  static CgroupLimits read(const std::filesystem::path& root = "/");
};

/// The least of the calling thread's affinity and the process's quota.
int usable_cores();
/// The least of the machine's memory and the process's limit.
std::size_t usable_memory();

}  // namespace troupe
