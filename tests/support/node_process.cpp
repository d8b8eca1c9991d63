#include "tests/support/node_process.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <stdexcept>

#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

/// A node must not wait for its log's reader.
void say(const std::string& line) {
  ::send(STDIN_FILENO, (line + '\n').c_str(), line.size() + 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

NodeProcess::NodeProcess(const NodeOptions& options) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::runtime_error("no socket for a node");
  }
  socket_ = ends[0];
  const timeval patience{.tv_sec = 60};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

  std::vector<std::string> words{"node",
                                 std::string(flag),
                                 options.listen,
                                 options.advertise,
                                 std::to_string(options.session_memory),
                                 std::to_string(options.weight_cache)};
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  const int error =
      posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) throw std::runtime_error("no process for a node");
  const std::string line = await_log("listening ");
  address_ = line.substr(line.find(' ') + 1);
}

NodeProcess::~NodeProcess() {
  kill();
  close(socket_);
}

int NodeProcess::serve(std::span<char*> arguments) {
  // Even while it is frozen.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  register_tally();
  const Node node({.listen = arguments[0],
                   .advertise = arguments[1],
                   .session_memory = std::stoull(arguments[2]),
                   .weight_cache = std::stoull(arguments[3]),
                   .environment = {.threads = 2, .cpu_devices = 2},
                   .log = [](const NodeEvent& event) {
                     say(fmt::format("{} {} {}", event.name, event.subject, event.reason));
                   }});
  say("listening " + node.address());
  char none = 0;
  return static_cast<int>(read(STDIN_FILENO, &none, 1));
}

void NodeProcess::kill() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void NodeProcess::freeze() const {
  ::kill(pid_, SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it consumes the log
std::string NodeProcess::await_log(std::string_view part) {
  std::string line;
  for (char next = 0; recv(socket_, &next, 1, 0) == 1;) {
    if (next != '\n') {
      line += next;
    } else if (line.find(part) != std::string::npos) {
      return line;
    } else {
      line.clear();
    }
  }
  throw std::runtime_error(fmt::format("the node never logged '{}'", part));
}

}  // namespace troupe::test
