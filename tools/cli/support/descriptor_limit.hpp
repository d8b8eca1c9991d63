#pragma once

#include <sys/resource.h>

namespace troupe::cli {

/// Each peer takes several descriptors, and 1,024 is a common soft limit. Nothing here uses
/// select(2).
inline void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace troupe::cli
