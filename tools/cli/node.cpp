#include <fmt/chrono.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <mutex>

#include "commands.hpp"
#include "join.hpp"
#include "json.hpp"
#include "metrics_server.hpp"

namespace troupe::cli {
namespace {

/// One JSON object on each line of stderr. The node must not wait for a reader, nor let a flood of
/// connections fill a disk, so lines may be dropped. The next one that is written counts them.
class EventLog {
 public:
  void write(const NodeEvent& event) {
    const std::time_t now = std::time(nullptr);
    const std::scoped_lock lock(mutex_);
    if (std::exchange(second_, now) != now) lines_ = 0;
    pollfd writable{.fd = STDERR_FILENO, .events = POLLOUT};
    if (++lines_ > max_lines_per_second || poll(&writable, 1, 0) != 1) {
      ++dropped_;
      return;
    }
    Json line{{"time", fmt::format("{:%FT%TZ}", fmt::gmtime(now))}, {"event", event.name}};
    if (!event.subject.empty()) line["subject"] = event.subject;
    if (!event.reason.empty()) line["reason"] = event.reason.substr(0, max_reason_bytes);
    if (dropped_ > 0) line["dropped"] = std::exchange(dropped_, 0);
    std::cerr << to_line(line);
  }

 private:
  static constexpr int max_lines_per_second = 100;
  /// Even with every byte escaped, a line fits the room that `poll` promises in a pipe.
  static constexpr std::size_t max_reason_bytes = 600;

  std::mutex mutex_;
  std::time_t second_ = 0;
  int lines_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace

void serve_node(const NodeFlags& flags) {
  // Blocked before the node's threads start, so that they inherit the mask.
  sigset_t endings;
  sigemptyset(&endings);
  if (flags.ignores_interrupt) {
    std::ignore = std::signal(SIGINT, SIG_IGN);
  } else {
    sigaddset(&endings, SIGINT);
  }
  sigaddset(&endings, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  // The log's reader may go away.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);

  EventLog events;
  std::atomic<bool> has_ended = false;
  const auto log = [&](const NodeEvent& event) {
    if (event.name == "ended") has_ended = true;
    if (!flags.quiet) events.write(event);
  };
  Node node({.listen = flags.listen,
             .advertise = flags.advertise,
             .insecure = flags.insecure,
             .session_memory = flags.session_memory,
             .weight_cache = flags.weight_cache,
             .environment = {.threads = flags.threads,
                             .tls_credentials = flags.tls,
                             .peer_timeout = Timeout(flags.peer_timeout_s)},
             .log = log});
  JobOffer offer(flags, node.address(), log);
  std::optional<MetricsServer> metrics;
  if (!flags.metrics.empty()) metrics.emplace(flags.metrics, node);
  log({"listening", node.address()});
  std::cout << "listening on " << node.address() << '\n';
  if (metrics) std::cout << "metrics on " << metrics->address() << '\n';
  std::cout << std::flush;
  const timespec between_offers{.tv_sec = 1};
  do {
    if (has_ended) throw Error(Code::aborted, "the node at " + node.address() + " was killed");
    offer.repeat();
  } while (sigtimedwait(&endings, nullptr, &between_offers) < 0);
  log({"draining"});
  const bool is_drained = node.drain(Timeout(flags.drain_timeout_s));
  log({"stopping", "", is_drained ? "" : "calls were still running"});
}

}  // namespace troupe::cli
