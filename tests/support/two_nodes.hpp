#pragma once

#include <array>

#include "tests/support/check.hpp"
#include "tests/support/node_process.hpp"
#include "tests/support/test_ops.hpp"

namespace troupe::test {

/// What a node says of one session.
struct Usage {
  std::uint64_t tensors = 0;
  std::uint64_t functions = 0;
  std::uint64_t models = 0;
  std::uint64_t bytes_held = 0;
  /// The bytes of the tensors on the client's link.
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
};

Usage usage_of(const Context& context, const std::string& task);

inline const std::string first = "/job:worker/task:0";
inline const std::string second = "/job:worker/task:1";

/// The full name of a CPU of the job "worker".
std::string remote_cpu(int task, int index = 0);

/// A context whose cluster is two processes.
struct TwoNodes {
  TwoNodes() { context.set_cluster({{"worker", {nodes[0].address(), nodes[1].address()}}}, 1min); }

  Usage usage(const std::string& task) const { return usage_of(context, task); }
  /// Polls, because a response may arrive before the node has dropped the request's tensors.
  void await_tensors(const std::string& task, std::uint64_t count) const {
    wait_until([&] { return usage(task).tensors == count; });
  }

  std::array<NodeProcess, 2> nodes;
  Context context;
};

}  // namespace troupe::test
