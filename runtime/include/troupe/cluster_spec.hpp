#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/context.hpp"
#include "troupe/node.hpp"

namespace troupe {

/// A cluster and this process's task in it, as TensorFlow's TF_CONFIG describes them.
struct TROUPE_API TfConfig {
  /// The "HOST:PORT" of each job's tasks, by index. Indices may have gaps.
  std::map<std::string, std::map<int, std::string>> cluster;
  /// The job of this process's task, such as "worker". Empty if there is no task.
  std::string task_type;
  int task_index = 0;

  /// Throws InvalidArgument.
  static TfConfig parse(std::string_view json);
  /// Absent if TF_CONFIG is unset, blank or lists no tasks. Throws InvalidArgument.
  static std::optional<TfConfig> from_environment();

  /// The address of this process's task. Throws InvalidArgument if the cluster lacks one.
  std::string address() const;
  /// What to bind so that the other tasks reach this one, as `listen_address` chooses it.
  std::string listen_address() const;
};

/// What to bind so that `peers` reach this process at `address`. All are "HOST:PORT". It is
/// `address` itself if this machine has it, and otherwise, as for a Kubernetes service, that port
/// on all interfaces. So it is for a host name that means loopback only here.
TROUPE_API std::string listen_address(const std::string& address,
                                      const std::vector<std::string>& peers);

struct TfContextOptions {
  ContextOptions context{};
  /// For the node that serves this process's task. TF_CONFIG replaces `listen` and `advertise`. The
  /// context has the same `environment` options, and so the same credentials.
  NodeOptions node{};
  /// How long to wait for tasks that have not started yet.
  Timeout timeout = default_timeout;
};

/// A context that is connected to every task of TF_CONFIG's cluster. If this process is one of
/// them, it serves that task for as long as the context exists, unless a node already does. Throws
/// FailedPrecondition without TF_CONFIG.
TROUPE_API std::shared_ptr<Context> context_from_tf_config(const TfContextOptions& options = {});

}  // namespace troupe
