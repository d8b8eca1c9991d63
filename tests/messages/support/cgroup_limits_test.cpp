#include "messages/support/cgroup_limits.hpp"

#include <fstream>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

struct FakeCgroupFiles {
  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  CgroupLimits limits() const { return CgroupLimits::read(root / ""); }

  Scratch root;
};

TEST_CASE_FIXTURE(FakeCgroupFiles, "cgroup v2: the tightest limit of any ancestor counts") {
  write("proc/self/cgroup", "0::/pods/one");
  write("proc/self/mountinfo",
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  write("sys/fs/cgroup/pods/one/cpu.max", "max 100000");
  write("sys/fs/cgroup/pods/one/memory.max", "max");
  CHECK_FALSE(limits().cores.has_value());
  CHECK_FALSE(limits().memory_bytes.has_value());

  write("sys/fs/cgroup/pods/cpu.max", "250000 100000");
  write("sys/fs/cgroup/pods/memory.max", "4096");
  write("sys/fs/cgroup/pods/one/memory.max", "8192");
  write("sys/fs/cgroup/pods/two/cpu.max", "100000 100000");
  CHECK(limits().cores == 3);
  CHECK(limits().memory_bytes == 4096);
  write("sys/fs/cgroup/pods/one/cpu.max", "10000 100000");
  CHECK(limits().cores == 1);
}

TEST_CASE_FIXTURE(FakeCgroupFiles,
                  "cgroup v1: a container sees its own cgroup at the mount point") {
  write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/a:b\n3:memory:/docker/a:b\n0::/");
  write("proc/self/mountinfo",
        "40 30 0:30 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "41 30 0:31 /docker/a:b /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup x rw,cpu,cpuacct\n"
        "42 30 0:32 /docker/a:b /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000");
  CHECK_FALSE(limits().cores.has_value());

  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824");
  CHECK(limits().cores == 4);
  CHECK(limits().memory_bytes == 1U << 30U);
}

TEST_CASE_FIXTURE(FakeCgroupFiles, "without cgroups there are no limits") {
  CHECK_FALSE(limits().cores.has_value());
  CHECK_FALSE(limits().memory_bytes.has_value());
}

}  // namespace
}  // namespace troupe::test
