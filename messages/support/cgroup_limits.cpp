#include "messages/support/cgroup_limits.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace troupe {
namespace {

using Path = std::filesystem::path;

bool lists(const std::string& commas, const std::string& item) {
  return ("," + commas + ",").find("," + item + ",") != std::string::npos;
}

/// The process's cgroup for a controller of v1, or in v2 if `controller` is empty.
std::optional<Path> own_cgroup(const Path& root, const std::string& controller) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (lists(controllers, controller)) return path;
  }
  return {};
}

/// The folders of the process's cgroup and of its ancestors, as far as they are mounted.
std::vector<Path> cgroup_folders(const Path& root, const std::string& controller) {
  const std::optional<Path> own = own_cgroup(root, controller);
  std::vector<Path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; own && std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string mounted;
    std::string mount_point;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> mounted >> mount_point;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
    const bool fits =
        controller.empty() ? type == "cgroup2" : type == "cgroup" && lists(options, controller);
    // A container mounts its own cgroup, and not the root.
    const Path below = own->lexically_relative(mounted);
    if (!fits || below.empty() || *below.begin() == "..") continue;
    folders.push_back(root / Path(mount_point).relative_path());
    for (const Path& part : below) folders.push_back(folders.back() / part);
  }
  return folders;
}

/// The positive numbers that a file starts with. "max" and -1 stand for no limit.
std::vector<std::int64_t> numbers_in(const Path& path) {
  std::ifstream file(path);
  std::vector<std::int64_t> numbers;
  for (std::int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

template <class T>
void tighten(std::optional<T>& limit, std::int64_t value) {
  if (std::cmp_less(value, limit.value_or(std::numeric_limits<T>::max()))) {
    limit = static_cast<T>(value);
  }
}

}  // namespace

CgroupLimits CgroupLimits::read(const Path& root) {
  CgroupLimits limits;
  const auto limit_cores = [&](std::int64_t quota, std::int64_t period) {
    tighten(limits.cores, ((quota - 1) / period) + 1);
  };
  const auto limit_memory = [&](const Path& file) {
    for (const std::int64_t bytes : numbers_in(file)) tighten(limits.memory_bytes, bytes);
  };
  for (const Path& folder : cgroup_folders(root, "")) {
    const auto cpu = numbers_in(folder / "cpu.max");
    if (cpu.size() == 2) limit_cores(cpu[0], cpu[1]);
    limit_memory(folder / "memory.max");
  }
  for (const Path& folder : cgroup_folders(root, "cpu")) {
    const auto quota = numbers_in(folder / "cpu.cfs_quota_us");
    const auto period = numbers_in(folder / "cpu.cfs_period_us");
    if (!quota.empty() && !period.empty()) limit_cores(quota[0], period[0]);
  }
  for (const Path& folder : cgroup_folders(root, "memory")) {
    limit_memory(folder / "memory.limit_in_bytes");
  }
  return limits;
}

int usable_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(std::min(cores, CgroupLimits::read().cores.value_or(cores)), 1);
}

std::size_t usable_memory() {
  const std::size_t physical =
      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(physical, CgroupLimits::read().memory_bytes.value_or(physical));
}

}  // namespace troupe
