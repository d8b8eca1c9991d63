#include "train/placement.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <filesystem>
#include <set>
#include <troupe/cluster_spec.hpp>

#include "launch/launcher.hpp"
#include "support/address.hpp"
#include "support/gpu_assignment.hpp"
#include "train/sha256.hpp"

namespace troupe::cli {
namespace {

constexpr const char* loopback_host = "127.0.0.1";
/// Default ports are below Kubernetes' node ports and the kernel's ephemeral ones.
constexpr int first_default_port = 20'000;
constexpr int default_ports = 10'000;

[[noreturn]] void refuse_placement(const std::string& why) {
  throw Error(Code::invalid_argument, why);
}

/// 0 for an empty address. `source` names it in the error.
int port_number(const std::string& address, std::string_view source = "an address") {
  if (address.empty()) return 0;
  const std::size_t colon = address.rfind(':');
  const char* end = address.data() + address.size();
  std::uint16_t port = 0;
  const auto [next, error] = std::from_chars(address.data() + (colon + 1), end, port);
  if (colon == std::string::npos || colon == 0 || error != std::errc() || next != end) {
    refuse_placement(fmt::format("{} must be HOST:PORT, not '{}'", source, address));
  }
  return port;
}

std::string with_port(const std::string& host, int port) {
  const bool needs_brackets = host.find(':') != std::string::npos && !host.starts_with('[');
  return fmt::format("{}:{}", needs_brackets ? "[" + host + "]" : host, port);
}

bool names_loopback(const std::string& host) {
  return host == "localhost" || host == "[::1]" || host == "::1" || host.starts_with("127.");
}

/// This machine's address on its route to `address`, or else its name. Nothing is sent.
std::string own_host_towards(const std::string& address) {
  std::array<char, NI_MAXHOST> own{};
  gethostname(own.data(), own.size() - 1);
  // etcd's addresses may be URLs.
  const std::size_t scheme = address.find("://");
  std::string host = host_of(scheme == std::string::npos ? address : address.substr(scheme + 3));
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), "1", &hints, &found) != 0) continue;
    const int descriptor = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sockaddr_storage storage{};
    auto* local = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    const bool has_route =
        connect(descriptor, found->ai_addr, found->ai_addrlen) == 0 &&
        getsockname(descriptor, local, &size) == 0 &&
        getnameinfo(local, size, own.data(), own.size(), nullptr, 0, NI_NUMERICHOST) == 0;
    close(descriptor);
    freeaddrinfo(found);
    if (has_route) break;
  }
  return own.data();
}

std::string job_name(std::string_view kind, std::string_view identity) {
  return fmt::format("{}-{}", kind, sha256_of(identity).substr(0, 16));
}

std::string job_from_paths(const TrainFlags& flags) {
  // Links stay as they are, since the folder may not exist when the first process starts.
  const std::filesystem::path path =
      std::filesystem::absolute(flags.save.empty() ? flags.model : flags.save) / "";
  return job_name("path", path.lexically_normal().string());
}

/// Throws unless each rank has an address of its own.
void count_local_ranks(Placement& placement) {
  const std::string own_host = host_of(placement.advertise);
  std::set<std::string> seen;
  placement.local_size = 0;
  for (const std::string& node : placement.nodes) {
    if (port_number(node) == 0) refuse_placement("TF_CONFIG: " + node + " needs a fixed port");
    if (!seen.insert(node).second) refuse_placement("TF_CONFIG: two tasks are at " + node);
    if (node == placement.advertise) placement.local_rank = placement.local_size;
    const std::string host = host_of(node);
    if (host == own_host || (names_loopback(host) && names_loopback(own_host))) {
      ++placement.local_size;
    }
  }
}

std::optional<Placement> from_tf_config(const TfConfig& config, const TrainFlags& flags) {
  Placement placement{.launcher = "TF_CONFIG", .rank = -1};
  for (const char* job : {"chief", "master", "worker"}) {
    if (!config.cluster.contains(job)) continue;
    for (const auto& [index, address] : config.cluster.at(job)) {
      if (job == config.task_type && index == config.task_index) placement.rank = placement.size;
      placement.nodes.push_back(address);
      ++placement.size;
    }
  }
  const std::string& type = config.task_type;
  if (!type.empty() && type != "chief" && type != "master" && type != "worker") {
    refuse_placement(fmt::format(
        "TF_CONFIG gives this process the task type '{}', but only chief, master and worker tasks "
        "train: each holds all variables, and --eval needs no task of its own",
        type));
  }
  if (placement.size == 1 && type.empty()) placement.rank = 0;
  // It throws, and says what TF_CONFIG lacks.
  if (placement.rank < 0) std::ignore = config.address();
  if (placement.size == 1 && flags.etcd.empty()) return {};

  placement.job = job_name("tf", fmt::format("{}", fmt::join(placement.nodes, ",")));
  if (!flags.coordinator.empty()) placement.nodes[0] = flags.coordinator;
  placement.coordinator = placement.nodes[0];
  placement.advertise = placement.nodes[placement.rank];
  placement.listen = listen_address(placement.advertise, placement.nodes);
  count_local_ranks(placement);
  return placement;
}

/// Empty if nothing names it.
std::string coordinator_host(const Launcher& launcher, const TrainFlags& flags) {
  std::string master = environment_variable("MASTER_ADDR");
  if (launcher.local_size != launcher.size) {
    if (!master.empty()) return master;
    const bool listens_on_loopback = names_loopback(host_of(flags.listen));
    return listens_on_loopback ? host_of(flags.listen) : launcher.first_host;
  }
  // Job scripts set MASTER_ADDR for any number of hosts, and on one that must not call for TLS.
  const bool may_leave_loopback = flags.insecure || !flags.tls.empty();
  if (!master.empty() && (may_leave_loopback || names_loopback(master))) return master;
  return flags.listen.empty() || is_wildcard(flags.listen) ? loopback_host : host_of(flags.listen);
}

int coordinator_port(const std::string& job, const TrainFlags& flags) {
  if (const std::optional<int> port = number_variable("MASTER_PORT")) {
    if (*port == 0 || *port > UINT16_MAX) {
      refuse_placement(fmt::format("MASTER_PORT is {}, but must be from 1 to 65535", *port));
    }
    return *port;
  }
  // Rank 0 has the same flags.
  if (const int port = port_number(flags.listen); port != 0) return port;
  return first_default_port + (std::stoi(sha256_of(job).substr(0, 7), nullptr, 16) % default_ports);
}

/// For a process whose address nobody knows beforehand, and which talks to `peer`.
void choose_address(Placement& placement, const std::string& peer, const TrainFlags& flags) {
  placement.listen = flags.listen;
  placement.advertise = with_port(host_of(flags.listen), 0);
  if (!flags.listen.empty() && !is_wildcard(flags.listen)) return;
  const std::string own = with_port(own_host_towards(peer), 0);
  placement.advertise = own;
  if (flags.listen.empty()) placement.listen = listen_address(own, {peer});
}

Placement from_launcher(const Launcher& launcher, const TrainFlags& flags) {
  Placement placement{.launcher = launcher.name,
                      .rank = launcher.rank,
                      .size = launcher.size,
                      .local_rank = launcher.local_rank,
                      .local_size = std::max(launcher.local_size, launcher.local_rank + 1),
                      .host_cores = launcher.host_cores,
                      .coordinator = flags.coordinator};
  if (!launcher.job.empty()) placement.job = job_name(launcher.name, launcher.job);
  if (const std::string host = coordinator_host(launcher, flags);
      flags.coordinator.empty() && !host.empty()) {
    placement.coordinator = with_port(
        host,
        coordinator_port(placement.job.empty() ? job_from_paths(flags) : placement.job, flags));
  }
  if (placement.job.empty()) {
    placement.job = placement.coordinator.empty() ? job_from_paths(flags)
                                                  : job_name(launcher.name, placement.coordinator);
  }
  if (placement.coordinator.empty()) {
    if (flags.etcd.empty()) {
      refuse_placement(fmt::format(
          "{} does not tell the other ranks where rank 0 runs, so give all of them --coordinator "
          "HOST:PORT, or MASTER_ADDR",
          launcher.name));
    }
    choose_address(placement, flags.etcd[0], flags);
    return placement;
  }

  // Where the launcher names no other host, any address that is not loopback stands for one.
  const std::string other = launcher.local_size == launcher.size ? placement.coordinator
                            : launcher.last_host.empty()         ? "0.0.0.0:0"
                                                                 : with_port(launcher.last_host, 0);
  const std::string first_listen = listen_address(placement.coordinator, {other});
  if (placement.rank == 0) {
    placement.listen = first_listen;
    placement.advertise = placement.coordinator;
    return placement;
  }
  choose_address(placement, placement.coordinator, flags);
  // This is rank 0's host, whose name means loopback here, but not to the other hosts.
  if (is_wildcard(first_listen) && names_loopback(host_of(placement.advertise)) &&
      (flags.listen.empty() || is_wildcard(flags.listen))) {
    placement.listen = with_port(host_of(first_listen), 0);
    placement.advertise = with_port(host_of(placement.coordinator), 0);
  }
  return placement;
}

std::optional<Placement> default_placement(const TrainFlags& flags) {
  const std::optional<TfConfig> config = TfConfig::from_environment();
  if (config) {
    if (std::optional<Placement> placement = from_tf_config(*config, flags)) return placement;
  }
  if (const std::optional<Launcher> launcher = find_launcher()) {
    if (launcher->size == 1 && flags.etcd.empty()) return {};
    return from_launcher(*launcher, flags);
  }
  if (!flags.coordinator.empty() && !config) {
    refuse_placement(
        "--coordinator is for the ranks of srun, mpirun or TF_CONFIG, and none of "
        "those has started this process");
  }
  if (flags.etcd.empty()) return {};
  Placement placement{.launcher = "--etcd", .job = job_from_paths(flags)};
  if (!flags.listen.empty()) {
    choose_address(placement, flags.etcd[0], flags);
  } else if (!flags.advertise.empty()) {
    placement.listen = listen_address(flags.advertise, {});
  } else {
    placement.listen = placement.advertise = with_port(loopback_host, 0);
  }
  return placement;
}

}  // namespace

std::optional<Placement> find_placement(const TrainFlags& flags) {
  if (flags.has_workers_flag || !flags.connect.empty()) return {};
  const int listen_port = port_number(flags.listen, "--listen");
  port_number(flags.advertise, "--advertise");
  if (is_wildcard(flags.advertise)) refuse_placement("others cannot connect to " + flags.advertise);
  if (!flags.coordinator.empty() &&
      (port_number(flags.coordinator, "--coordinator") == 0 || is_wildcard(flags.coordinator))) {
    refuse_placement("--coordinator needs rank 0's host and a fixed port, not " +
                     flags.coordinator);
  }
  std::optional<Placement> placement = default_placement(flags);
  if (!placement) return {};
  if (!flags.listen.empty()) {
    int port = listen_port != 0 ? listen_port : port_number(placement->listen);
    // The ranks of a host have the same flags, and only one can have the port.
    if (placement->nodes.empty() && placement->local_rank > 0 &&
        port == port_number(placement->coordinator)) {
      port = 0;
    }
    placement->listen = with_port(host_of(flags.listen), port);
  }
  if (!flags.advertise.empty()) placement->advertise = flags.advertise;
  if (!flags.job.empty()) placement->job = flags.job;
  if (!flags.insecure && flags.tls.empty() && is_wildcard(placement->listen)) {
    throw Error(Code::permission_denied,
                fmt::format("under {}, other hosts reach this process at {}, so it needs --tls; on "
                            "a network that you trust, --insecure does without",
                            placement->launcher, host_of(placement->advertise)));
  }
  return placement;
}

int threads_of(const Placement& placement, const TrainFlags& flags) {
  if (flags.threads > 0) return flags.threads;
  const int usable = Environment().threads();
  const auto online = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  cpu_set_t allowed;
  // A rank that is bound to cores already has its part, unless it shares them, as a whole socket's.
  const bool is_bound =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < online;
  const int shared = is_bound ? online : usable;
  const int cores = placement.host_cores > 0 ? std::min(placement.host_cores, shared) : shared;
  return std::clamp(cores / placement.local_size, 1, usable);
}

void select_gpu(const Placement& placement, const TrainFlags& flags) {
  const auto names_gpu = [&](const char* type) {
    return flags.device.find(type) != std::string::npos;
  };
  if (placement.local_rank == 0 || !(names_gpu("GPU") || names_gpu("gpu"))) return;
  for (const std::string& setting :
       GpuAssignment::without_cuda().environment_of(placement.local_rank)) {
    const std::size_t sign = setting.find('=');
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started yet.
    setenv(setting.substr(0, sign).c_str(), setting.substr(sign + 1).c_str(), 1);
  }
}

}  // namespace troupe::cli
