// Serves and connects to the tasks that TF_CONFIG lists.
#include "troupe/cluster_spec.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "actors/links/tcp_transport.hpp"
#include "messages/support/fail.hpp"
#include "runtime/distributed/context_cluster.hpp"

namespace troupe {
namespace {

/// Empty if it does not resolve, as a pod's name does not until the pod is ready.
std::string numeric_host_of(const std::string& address) {
  const std::string host = Address::parse(address).host;
  std::string numeric;
  catch_status([&] { numeric = resolve_host(host); });
  return numeric;
}

bool is_on_loopback(const std::string& address) {
  const std::string numeric = numeric_host_of(address);
  return !numeric.empty() && is_loopback(numeric);
}

/// The errno with which a listener would fail to bind it, or 0.
int bind_error(const std::string& numeric_host, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(numeric_host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    return EADDRNOTAVAIL;
  }
  const int descriptor = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const int error = bind(descriptor, found->ai_addr, found->ai_addrlen) == 0 ? 0 : errno;
  close(descriptor);
  freeaddrinfo(found);
  return error;
}

bool is_in_use(const std::string& address) {
  return bind_error(numeric_host_of(address), Address::parse(address).port) == EADDRINUSE;
}

/// The context is destroyed first, so that it can close its session on the node.
struct TaskContext {
  std::optional<Node> node;
  std::optional<Context> context;
};

}  // namespace

std::string listen_address(const std::string& address, const std::vector<std::string>& peers) {
  const Address own = Address::parse(address);
  const std::string numeric = numeric_host_of(address);
  // Debian maps a machine's own name to 127.0.1.1, where other machines do not reach it.
  const bool is_misleading = !numeric.empty() && is_loopback(numeric) && own.host != numeric &&
                             own.host != "localhost" && !std::ranges::all_of(peers, is_on_loopback);
  if (!is_misleading && bind_error(numeric, 0) == 0) return address;
  const bool is_ipv6 = !is_misleading && numeric.find(':') != std::string::npos;
  return to_string(Address{is_ipv6 ? "::" : "0.0.0.0", own.port});
}

std::string TfConfig::listen_address() const {
  std::vector<std::string> peers;
  for (const auto& [job, tasks] : cluster) {
    for (const auto& [index, peer] : tasks) peers.push_back(peer);
  }
  return troupe::listen_address(address(), peers);
}

std::shared_ptr<Context> context_from_tf_config(const TfContextOptions& options) {
  const std::optional<TfConfig> config = TfConfig::from_environment();
  if (!config) fail(Code::failed_precondition, "TF_CONFIG is not set, or lists no tasks");
  const auto task = std::make_shared<TaskContext>();
  if (config->cluster.contains(config->task_type)) {
    NodeOptions node = options.node;
    node.listen = config->listen_address();
    node.advertise = config->address();
    if (!is_in_use(node.listen)) {
      with_context("serving " + node.advertise + " of TF_CONFIG",
                   [&] { task->node.emplace(node); });
    }
  }
  Context& context = task->context.emplace(Environment(options.node.environment), options.context);
  set_tasks(context, config->cluster, options.timeout);
  return {task, &context};
}

}  // namespace troupe
