#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "troupe/status.hpp"

namespace troupe {

/// The state of one process's actors. The texts are for people, and may change.
struct NodeReport {
  struct Wait {
    /// As in "all-reduce 7, epoch 3: rank 2 has not arrived".
    std::string what;
    std::chrono::nanoseconds age{};
    std::string detail;
  };

  struct Actor {
    std::uint64_t id = 0;
    /// 0 for the root.
    std::uint64_t parent = 0;
    /// Such as "session". docs/actors.md lists them.
    std::string kind;
    std::string state;
    /// The messages in its mailbox, and the calls, runs, requests or collectives that it holds.
    std::uint64_t queue = 0;
    std::vector<Wait> waits;
  };

  struct Exit {
    std::uint64_t actor = 0;
    std::string kind;
    /// The actor's state when it exited.
    std::string state;
    Status reason;
    std::chrono::nanoseconds age{};
  };

  /// CPU devices share their cores, and so count as one.
  struct Device {
    /// As in "GPU:0".
    std::string name;
    int threads = 0;
    /// How long its threads have been granted to runs, summed over the threads.
    std::chrono::nanoseconds busy{};
    std::uint64_t waiting_runs = 0;
    /// An accelerator's own memory, or the process's resident memory.
    std::uint64_t bytes_in_use = 0;
    Status failure;
  };

  /// Counts since the node started. Calls that run inline, without a step, are not counted.
  struct Totals {
    std::uint64_t steps = 0;
    std::uint64_t failed_steps = 0;
    std::uint64_t collectives = 0;
    /// The traffic on all links.
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
  };

  /// Sorted by id.
  std::vector<Actor> actors;
  /// How many actors did not fit the report.
  std::uint64_t omitted_actors = 0;
  /// The latest exits, oldest first. An idle actor's exit is listed only if it was killed.
  std::vector<Exit> exits;
  std::vector<Device> devices;
  /// "HOST:PORT" of the nodes on which it has sessions, such as a training job's workers.
  std::vector<std::string> peers;
  Totals totals;
  std::uint64_t running_steps = 0;
  /// The sessions of clients in other processes, and the host memory that they hold.
  std::uint64_t sessions = 0;
  std::uint64_t session_bytes = 0;
  std::chrono::nanoseconds uptime{};
  bool is_draining = false;
};

/// What an operator can tell an actor.
struct ActorMessage {
  enum class Kind : std::uint8_t {
    /// Any actor: changes nothing.
    describe,
    /// Any actor: exits with Aborted, and takes its children along.
    kill,
    /// A step: ends its call with Cancelled.
    cancel,
    /// A device: grants no run for `duration`, of up to an hour.
    pause,
    /// A device: ends a pause.
    resume,
    /// A group: fails the collectives under way with Aborted, and forms the next epoch.
    end_epoch,
  };

  Kind kind = Kind::describe;
  std::chrono::nanoseconds duration{};
};

}  // namespace troupe
