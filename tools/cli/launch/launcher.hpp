#pragma once

#include <optional>
#include <string>

namespace troupe::cli {

/// What srun or mpirun tells a process through its environment.
struct Launcher {
  std::string name;
  int rank = 0;
  int size = 0;
  int local_rank = 0;
  /// 0 if the launcher does not say.
  int local_size = 0;
  /// The cores of all ranks on this host. 0 if the launcher does not say.
  int host_cores = 0;
  /// Where rank 0 runs. Empty if the launcher does not say.
  std::string first_host;
  /// The last host of the job, if the launcher names it.
  std::string last_host;
  /// Empty if the launcher has no id for the job.
  std::string job;
};

/// Absent unless srun or mpirun has started this process. Throws if its variables are malformed.
std::optional<Launcher> find_launcher();

/// Empty if it is not set.
std::string environment_variable(const char* name);
/// Absent if it is not set. Throws unless it is a whole number from 0 up.
std::optional<int> number_variable(const char* name);

}  // namespace troupe::cli
