#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <troupe/troupe.hpp>
#include <vector>

// The subcommands, with their flags. Each throws troupe::Error to fail.
namespace troupe::cli {

/// A flag's value of the form KEY=FILE.
struct Binding {
  std::string key;
  std::string file;
  /// Whether the file is one string, even if it looks like an array file.
  bool is_bytes = false;
};
using Bindings = std::vector<Binding>;

/// By the number of the class. One that is not listed has the weight 1.
using ClassWeights = std::map<std::int64_t, double>;

struct ModelFlags {
  std::string model;
  std::vector<std::string> tags{"serve"};
  std::string device;
  int threads = 0;
  double timeout_s = default_timeout.count();
  std::string tls;
  double peer_timeout_s = EnvironmentOptions().peer_timeout.count();
  bool json = false;

  Environment environment() const {
    return Environment(
        {.threads = threads, .tls_credentials = tls, .peer_timeout = Timeout(peer_timeout_s)});
  }
  Timeout timeout() const { return Timeout(timeout_s); }
  /// A node that is up answers at once, however long its calls may take.
  Timeout connect_timeout() const { return Timeout(std::min(timeout_s, 10.0)); }
};

struct RunFlags : ModelFlags {
  std::string signature = "serving_default";
  Bindings inputs;
  Bindings outputs;
  std::string connect;
  std::string trace;
  /// How long a benchmark measures.
  double seconds = 3;
  int callers = 1;
  /// A folder of .npz files, each with the inputs of one call.
  std::string requests;
  /// Whether to go through them again until `seconds` have passed.
  bool repeats_requests = false;
  bool profile = false;
};

struct TrainFlags : ModelFlags {
  std::string signature = "train";
  Bindings data;
  Bindings eval;
  ClassWeights class_weights;
  /// Empty for the evaluation's loss.
  std::string monitor;
  /// "min" or "max". Empty for what the model says.
  std::string monitor_mode;
  double min_delta = 0;
  std::optional<std::int64_t> patience;
  std::int64_t batch = 0;
  std::int64_t epochs = 0;
  std::int64_t steps = 0;
  int workers = 1;
  /// Whether --workers was given, so that a launcher's variables do not apply.
  bool has_workers_flag = false;
  std::string coordinator;
  std::string advertise;
  std::string job;
  std::vector<std::string> connect;
  bool no_shuffle = false;
  std::optional<std::uint64_t> seed;
  std::string log;
  std::string trace;
  std::string save;
  std::int64_t checkpoint_every = 0;
  double checkpoint_seconds = 60;
  bool resume = false;
  bool overwrite = false;
  std::string listen;
  bool insecure = false;
  int min_workers = 1;
  /// The endpoints of etcd, as HOST:PORT or as URLs.
  std::vector<std::string> etcd;
  std::string etcd_cacert;
  std::string etcd_cert;
  std::string etcd_key;

  std::filesystem::path best_folder() const { return std::filesystem::path(save) / "best"; }
};

struct DispatchFlags {
  std::string device;
  std::string connect;
  std::string tls;
  std::string link = "shm";
  bool is_async = false;
  double seconds = 3;
  bool json = false;
};

struct AllReduceFlags {
  int workers = 0;
  std::size_t bytes = 0;
  std::string link = "shm";
  std::string device;
  double seconds = 3;
  bool json = false;
  /// Rank 0 passes `rank` and `coordinator` to the processes that it starts.
  int rank = 0;
  std::string coordinator = "127.0.0.1:0";
};

struct NodeFlags {
  /// If it is empty, TF_CONFIG gives it, or else it is a free port on loopback.
  std::string listen;
  std::string advertise;
  std::string join;
  std::string metrics;
  /// Started by `train`, to which it passes on every signal but SIGTERM.
  bool is_local_worker = false;
  std::string tls;
  bool insecure = false;
  int threads = 0;
  double peer_timeout_s = EnvironmentOptions().peer_timeout.count();
  double drain_timeout_s = 10;
  std::size_t session_memory = NodeOptions().session_memory;
  std::size_t weight_cache = NodeOptions().weight_cache;
  bool quiet = false;
};

struct CertsFlags {
  std::string folder;
  std::vector<std::string> members;
  int days = 825;
};

/// The flags of the subcommands that are clients of any number of nodes.
struct ClientFlags {
  std::vector<std::string> connect;
  std::string tls;
  double peer_timeout_s = EnvironmentOptions().peer_timeout.count();
  int threads = 0;
  int cpu_devices = 1;

  Environment environment() const {
    return Environment({.threads = threads,
                        .cpu_devices = cpu_devices,
                        .tls_credentials = tls,
                        .peer_timeout = Timeout(peer_timeout_s)});
  }
};

struct ShellFlags : ClientFlags {
  std::vector<std::string> commands;
  std::string script;
  double timeout_s = default_timeout.count();
};

struct DoctorFlags : ClientFlags {
  double timeout_s = connect_timeout.count();
  bool json = false;
};

void inspect(const ModelFlags& flags);
void run(const RunFlags& flags);
void bench_model(const RunFlags& flags);
void bench_dispatch(const DispatchFlags& flags);
void bench_allreduce(const AllReduceFlags& flags);
void train(const TrainFlags& flags);
void serve_node(const NodeFlags& given);
void make_certificates(const CertsFlags& flags);
/// Returns false after an error, which it has reported.
bool run_shell(const ShellFlags& flags);
/// Prints its checks, and then throws if any has failed.
void doctor(const DoctorFlags& flags);

}  // namespace troupe::cli
