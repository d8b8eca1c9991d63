#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/environment.hpp"
#include "troupe/executor.hpp"
#include "troupe/graph_function.hpp"
#include "troupe/rendezvous.hpp"
#include "troupe/run_metadata.hpp"
#include "troupe/variable.hpp"

namespace troupe {

struct ContextOptions {
  /// The mode of the default executor.
  Executor::Mode mode = Executor::Mode::sync;
  Timeout timeout = default_timeout;
  PlacementPolicy placement = PlacementPolicy::silent;
  MirroringPolicy mirroring = MirroringPolicy::none;
  /// Lets an op run elsewhere if the device that it names is absent or lacks its kernel.
  bool soft_placement = false;
  /// The ops and functions that stay compiled, each for one set of inputs.
  std::size_t kernel_cache_size = 1024;
  /// Takes the warnings of PlacementPolicy::warn, on any thread. Without it they go to stderr.
  std::function<void(const std::string&)> warn{};
  /// How long a node keeps a session whose context does not renew it. 0 is for ever.
  Timeout lease = std::chrono::minutes(10);
};

/// The addresses of each job's tasks, as in `{{"worker", {"a:7460", "b:7460"}}}`.
using ClusterSpec = std::map<std::string, std::vector<std::string>>;
inline constexpr Timeout connect_timeout = std::chrono::seconds(10);

/// What an op or a function takes and gives.
struct OpSignature {
  /// Absent where the count depends on the call.
  std::optional<int> inputs;
  std::optional<int> outputs;
  /// The attributes' names, apart from the capitalised ones, which state dtypes and counts that
  /// follow from the inputs.
  std::vector<std::string> attributes;
  bool is_function = false;
  bool has_side_effects = false;
};

struct KernelCacheStats {
  std::size_t size = 0;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
};

/// Runs ops, functions and models on this process's devices and on the nodes that it is connected
/// to. Any thread may use it. Destroying it cancels its calls, present and future; the handles that
/// are ready and in this process stay readable.
class TROUPE_API Context {
 public:
  /// Creates an environment for this context alone.
  explicit Context(const ContextOptions& options = {});
  explicit Context(const Environment& environment, const ContextOptions& options = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // Tensors and ops

  /// `value` on `device`, or else on the Scope's device or the host's CPU.
  TensorHandle tensor(const Tensor& value, std::string_view device = {}) const;
  Variable variable(const TensorHandle& initial, std::string_view device = {}) const;
  /// Runs an op, or a function of the library, by name. Throws NotFound if there is neither.
  /// The FunctionName attributes of ops such as If and While name functions of the library.
  Handles execute(std::string_view name, const Handles& inputs, const Attributes& attributes = {},
                  const CallOptions& options = {}) const;

  // Functions

  /// Calls `lambda` once, and records its ops instead of running them. It takes TensorHandles, and
  /// returns one, several or nothing. Tensors that it captures become constants, and variables stay
  /// live.
  template <class Lambda>
  GraphFunction trace(std::string name, const Lambda& lambda) const {
    const auto [inputs, body] = detail::spread(lambda, std::index_sequence<>());
    return trace(std::move(name), inputs, body);
  }
  GraphFunction trace(std::string name, int inputs, const Body& body) const;

  /// Adds a reference to `function` under its name, and with the first sends it to the live nodes.
  /// Throws InvalidArgument if the name is an op's, or belongs to a function with another body.
  void add_function(const GraphFunction& function);
  /// Adds a reference to the function in a serialised FunctionDef of TensorFlow, and returns its
  /// name. Its body is checked at its first call, so its callees may be added later.
  std::string import_function(std::string_view function_def);
  /// The same for all functions of a serialised FunctionDefLibrary. If it throws, none is added.
  std::vector<std::string> import_functions(std::string_view library);
  /// Drops one reference. Dropping the last removes the function and its cached kernels, on nodes
  /// too.
  void remove_function(std::string_view name);
  /// Throws if it is a FunctionDef that cannot be imported.
  std::optional<GraphFunction> find_function(std::string_view name) const;
  /// The names are sorted.
  std::vector<std::string> function_names() const;
  /// Throws NotFound unless it is an op or a function of the library.
  OpSignature signature_of(std::string_view name) const;

  // Devices

  const Environment& environment() const;
  /// This process's devices, starting with the host's CPU, and then the devices of the live nodes.
  std::vector<DeviceInfo> devices() const;
  /// The types of this process's devices, the preferred one first.
  std::vector<std::string> device_types() const;
  /// Finds a device by a full or partial name. The empty name is the host's CPU. Throws
  /// InvalidArgument.
  DeviceInfo find_device(std::string_view name) const;
  /// The first CPU of the task that `device` is on.
  DeviceInfo cpu_beside(std::string_view device) const;
  /// Whether `device` is in this process, going by its name alone.
  bool is_local(std::string_view device) const;
  /// Whether `op` runs on this process's `device` itself, instead of falling back to the CPU.
  bool has_kernel(std::string_view device, std::string_view op) const;

  // Nodes. Append "/device:GPU:0" to a task to name one of its devices.

  /// Closes the current cluster, if any, and opens a session on each node of `spec`. It waits for
  /// nodes that are still starting. If it throws, there is no cluster.
  void set_cluster(const ClusterSpec& spec, Timeout timeout = connect_timeout);
  /// Adds the node at "HOST:PORT". Returns its task, "/job:worker/task:N", counted from 0.
  std::string connect(std::string_view address, Timeout timeout = connect_timeout);
  /// Opens a new session at the address of `task`, as after its node has restarted. The tensors and
  /// models of the old session are gone, and using them fails with the reason.
  void reconnect(std::string_view task, Timeout timeout = connect_timeout);
  /// Ends the task's session and its calls, at once. Its number is not given out again.
  void disconnect(std::string_view task);
  /// Waits for every executor, forgets their failures, and disconnects all tasks. What has not
  /// ended by the timeout fails.
  void close_cluster(Timeout timeout = connect_timeout);
  /// The tasks are sorted. A task whose node is lost stays until it is disconnected.
  std::vector<std::string> tasks() const;
  /// A random id, which is part of the sessions' names in the nodes' logs. It is 0 without a task.
  std::uint64_t cluster_id() const;

  // Executors and caches

  const Executor& default_executor() const { return executor_; }
  /// Where ops meet that are run outside functions.
  const Rendezvous& rendezvous() const { return rendezvous_; }
  /// The policies that apply on the calling thread.
  PlacementPolicy placement_policy() const;
  MirroringPolicy mirroring_policy() const;

  /// Syncs every executor, here and on the nodes, and throws the first failure among them.
  void sync(const CallOptions& options = {});
  /// Waits for every executor, whose failures stay unreported, and drops all cached kernels.
  void clear_caches(const CallOptions& options = {});
  KernelCacheStats kernel_cache() const;

  // Steps and metadata

  /// Steps nest, with one count for all threads. Within them, all kernels share one container.
  void start_step();
  /// Ending the outermost step empties the container, once the step's ops have ended. Throws
  /// FailedPrecondition outside a step.
  void end_step();
  /// Null outside a step.
  std::shared_ptr<StepContainer> step_container() const;

  /// While it is on, functions that are compiled and then run add their graphs, and each kernel its
  /// time. Turning it off clears the metadata.
  void collect_metadata(bool is_on);
  RunMetadata metadata() const;
  void clear_metadata();

 private:
  friend struct Access;

  std::shared_ptr<ContextImpl> context_;
  Executor executor_;
  Rendezvous rendezvous_;
};

}  // namespace troupe
