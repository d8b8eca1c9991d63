#include <csignal>
#include <iostream>

#include "commands.hpp"

namespace troupe::cli {

void serve_node(const NodeOptions& options) {
  // Blocked before the node's threads start, so that they inherit the mask.
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGINT);
  sigaddset(&endings, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);

  const Node node(options);
  std::cout << "listening on " << node.address() << '\n' << std::flush;
  int received = 0;
  sigwait(&endings, &received);
}

}  // namespace troupe::cli
