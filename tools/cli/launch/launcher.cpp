#include "launch/launcher.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <sstream>
#include <troupe/status.hpp>

#include "support/address.hpp"

namespace troupe::cli {
namespace {

[[noreturn]] void refuse_variable(const char* name, std::string_view expected) {
  throw Error(Code::invalid_argument, fmt::format("{} is '{}', but must be {}", name,
                                                  environment_variable(name), expected));
}

bool is_set(const char* name) {
  return !environment_variable(name).empty();
}

const char* either(const char* preferred, const char* other) {
  return is_set(preferred) || !is_set(other) ? preferred : other;
}

Launcher ranked(std::string name, const char* rank, const char* size) {
  Launcher launcher{.name = std::move(name),
                    .rank = number_variable(rank).value_or(0),
                    .size = number_variable(size).value_or(0)};
  if (launcher.size == 0) refuse_variable(size, "the number of processes");
  if (launcher.rank >= launcher.size) {
    refuse_variable(rank, fmt::format("less than {}, which is {}", size, launcher.size));
  }
  return launcher;
}

/// The first and the last host of a list such as "gpu[08-11,15],rack[1-2]n[1-4]".
void read_hosts(const char* variable, Launcher& launcher) {
  const std::string list = environment_variable(variable);
  bool is_first = true;
  for (std::size_t i = 0; i < list.size(); ++i) {
    std::string first(1, list[i]);
    std::string last = first;
    if (list[i] == ',') {
      is_first = false;
      launcher.last_host.clear();
      continue;
    }
    if (list[i] == '[') {
      const std::size_t end = list.find_first_not_of("0123456789,-", i + 1);
      if (end == std::string::npos || list[end] != ']')
        refuse_variable(variable, "a list of hosts");
      const std::string ranges = list.substr(i + 1, end - i - 1);
      first = ranges.substr(0, ranges.find_first_of(",-"));
      last = ranges.substr(ranges.find_last_of(",-") + 1);
      i = end;
    }
    if (is_first) launcher.first_host += first;
    launcher.last_host += last;
  }
}

/// One node's entry in a list such as "2(x3),1", or 0 if it has none.
int tasks_on_node(const std::string& list, int node) {
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ',');) {
    int tasks = 0;
    int nodes = 1;
    const char* end = entry.data() + entry.size();
    const char* next = std::from_chars(entry.data(), end, tasks).ptr;
    if (std::string_view(next, end).starts_with("(x")) std::from_chars(next + 2, end, nodes);
    if (node < nodes) return tasks;
    node -= std::max(nodes, 0);
  }
  return 0;
}

/// A batch script and salloc's shell have SLURM_PROCID and SLURM_NTASKS too, but run only once. So
/// does what is typed under `srun --pty`.
bool is_srun_task() {
  const std::string step = environment_variable(either("SLURM_STEP_ID", "SLURM_STEPID"));
  // Slurm numbers its batch, extern and interactive steps from 2^32 downwards.
  const bool is_special = step.starts_with('-') || (step.size() == 10 && step.starts_with("42949"));
  return is_set("SLURM_PROCID") && (!step.empty() || is_set("SLURM_STEP_NUM_TASKS")) &&
         !is_special && !is_set("SLURM_PTY_PORT");
}

Launcher from_srun() {
  Launcher launcher =
      ranked("srun", "SLURM_PROCID", either("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"));
  read_hosts(either("SLURM_STEP_NODELIST", either("SLURM_JOB_NODELIST", "SLURM_NODELIST")),
             launcher);
  const bool has_one_host =
      !launcher.first_host.empty() && launcher.first_host == launcher.last_host;
  launcher.local_rank = number_variable("SLURM_LOCALID").value_or(0);
  launcher.local_size = has_one_host
                            ? launcher.size
                            : tasks_on_node(environment_variable("SLURM_STEP_TASKS_PER_NODE"),
                                            number_variable("SLURM_NODEID").value_or(0));
  launcher.host_cores = number_variable("SLURM_CPUS_ON_NODE").value_or(0);
  launcher.job = fmt::format("{}.{}.{}", environment_variable("SLURM_CLUSTER_NAME"),
                             environment_variable(either("SLURM_JOB_ID", "SLURM_JOBID")),
                             environment_variable(either("SLURM_STEP_ID", "SLURM_STEPID")));
  return launcher;
}

/// The first host in a variable such as "ID;tcp://10.0.0.1,10.1.0.1:PORT;tcp6://[fd00::1]:PORT".
std::string host_in_uri(const char* variable) {
  const std::string uri = environment_variable(variable);
  const std::size_t scheme = uri.find("://");
  if (scheme == std::string::npos) return {};
  const std::string hosts = host_of(uri.substr(0, uri.find(';', scheme)).substr(scheme + 3));
  const std::string first = hosts.substr(0, hosts.find(','));
  return first.starts_with('[') && !first.ends_with(']') ? first + "]" : first;
}

/// Where Open MPI's mpirun runs, and so rank 0 if that host has slots. Empty if rank 0 is elsewhere
/// and is the one that asks.
std::string host_of_mpirun(int rank) {
  if (const std::string host = host_in_uri("OMPI_MCA_orte_hnp_uri"); !host.empty()) {
    const std::string own = host_in_uri("OMPI_MCA_orte_local_daemon_uri");
    return rank != 0 || own.empty() || own == host ? host : "";
  }
  // Version 5 has "prterun-HOST-PID@1".
  constexpr std::string_view prefix = "prterun-";
  const std::string space = environment_variable("PMIX_NAMESPACE");
  if (!space.starts_with(prefix)) return {};
  return space.substr(prefix.size(), space.rfind('-') - prefix.size());
}

Launcher from_open_mpi() {
  Launcher launcher = ranked("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
  launcher.local_rank = number_variable("OMPI_COMM_WORLD_LOCAL_RANK").value_or(0);
  launcher.local_size = number_variable("OMPI_COMM_WORLD_LOCAL_SIZE").value_or(0);
  // Under salloc, mpirun itself may be on a login node.
  read_hosts("SLURM_JOB_NODELIST", launcher);
  if (launcher.first_host.empty()) launcher.first_host = host_of_mpirun(launcher.rank);
  // Version 4's job id has only 16 bits that vary, and the key of its transports is random.
  launcher.job = environment_variable(either("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid")) +
                 environment_variable("OMPI_MCA_orte_precondition_transports");
  return launcher;
}

Launcher from_pmi() {
  Launcher launcher = ranked("mpiexec", "PMI_RANK", "PMI_SIZE");
  launcher.local_rank = number_variable("MPI_LOCALRANKID").value_or(0);
  launcher.local_size = number_variable("MPI_LOCALNRANKS").value_or(0);
  read_hosts("SLURM_JOB_NODELIST", launcher);
  // MPICH exports no job id, but all ranks of a host have a socket to the same proxy.
  ucred proxy{};
  socklen_t size = sizeof proxy;
  if (launcher.local_size == launcher.size &&
      getsockopt(number_variable("PMI_FD").value_or(-1), SOL_SOCKET, SO_PEERCRED, &proxy, &size) ==
          0 &&
      proxy.pid > 0) {
    launcher.job = std::to_string(proxy.pid);
  }
  return launcher;
}

}  // namespace

std::optional<Launcher> find_launcher() {
  // In an allocation, mpirun starts its daemons with srun, and the ranks inherit their variables.
  if (is_set("OMPI_COMM_WORLD_RANK")) return from_open_mpi();
  if (is_set("PMI_RANK") && is_set("MPI_LOCALRANKID")) return from_pmi();
  if (is_srun_task()) return from_srun();
  if (is_set("PMI_RANK") && is_set("PMI_SIZE")) return from_pmi();
  return {};
}

std::string environment_variable(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<int> number_variable(const char* name) {
  const std::string text = environment_variable(name);
  if (text.empty()) return {};
  int number = 0;
  const char* end = text.data() + text.size();
  const auto [next, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || next != end || number < 0) {
    refuse_variable(name, "a whole number from 0 up");
  }
  return number;
}

}  // namespace troupe::cli
