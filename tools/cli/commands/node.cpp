#include <fmt/chrono.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <mutex>
#include <troupe/cluster_spec.hpp>

#include "commands/join.hpp"
#include "commands/metrics_pages.hpp"
#include "support/address.hpp"
#include "support/descriptor_limit.hpp"
#include "support/flags.hpp"
#include "support/json.hpp"
#include "support/termination_signals.hpp"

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

/// Waits a second for a signal.
bool is_told_to_drain(const sigset_t& signals, const NodeFlags& flags) {
  const timespec timeout{.tv_sec = 1};
  const int signal = sigtimedwait(&signals, nullptr, &timeout);
  if (signal < 0) return false;
  if (!flags.is_local_worker || signal == SIGTERM) return true;
  // Passes it on as another signal. `train` may have had the same one, and would count it twice.
  kill(getppid(), SIGRTMIN);
  return false;
}

/// Fills in the addresses that the flags leave open.
NodeFlags with_addresses(NodeFlags flags) {
  const bool lacks_advertise =
      flags.advertise.empty() && is_wildcard(flags.listen) && !flags.listen.ends_with(":0");
  // A local worker inherits the TF_CONFIG of `train`.
  const bool reads_config = !flags.is_local_worker && (flags.listen.empty() || lacks_advertise);
  const std::optional<TfConfig> config = reads_config ? TfConfig::from_environment() : std::nullopt;
  if (config && (flags.listen.empty() || config->cluster.contains(config->task_type))) {
    if (flags.listen.empty()) flags.listen = config->listen_address();
    if (flags.advertise.empty()) flags.advertise = config->address();
    if (is_wildcard(flags.listen) && flags.tls.empty() && !flags.insecure) {
      throw Error(Code::permission_denied,
                  fmt::format("TF_CONFIG puts this node at {}, which is not loopback, so it needs "
                              "--tls; on a network that you trust, --insecure does without",
                              config->address()));
    }
  }
  if (flags.listen.empty()) flags.listen = NodeOptions().listen;
  return flags;
}

}  // namespace

void serve_node(const NodeFlags& given) {
  const NodeFlags flags = with_addresses(given);
  // The log's reader may go away.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const sigset_t signals = block_termination_signals();
  raise_descriptor_limit();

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
  JoinClient join_client(flags, node.address(), log);
  std::optional<HttpServer> metrics;
  if (!flags.metrics.empty()) {
    try {
      metrics.emplace(flags.metrics, [&](std::string_view path) { return page_at(path, node); });
    } catch (const Error& error) {
      throw Error(error.code(), "--metrics: " + error.status().message);
    }
  }
  log({"listening", node.address()});
  std::cout << "listening on " << node.address() << '\n';
  if (metrics) std::cout << "metrics on " << metrics->address() << '\n';
  std::cout << std::flush;
  do {
    if (has_ended) throw Error(Code::aborted, "the node at " + node.address() + " was killed");
    join_client.repeat();
  } while (!is_told_to_drain(signals, flags));
  log({"draining"});
  const bool is_drained = node.drain(Timeout(flags.drain_timeout_s));
  log({"stopping", "", is_drained ? "" : "calls were still running"});
}

}  // namespace troupe::cli
