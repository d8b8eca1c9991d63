#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "troupe/status.hpp"

namespace troupe {

/// What the actors of one process say of themselves. The texts are for people, and may change.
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
    /// Such as "session". docs/architecture.md lists them.
    std::string kind;
    std::string state;
    /// The messages in its mailbox, and the runs, jobs, orders or collectives that it holds.
    std::uint64_t queue = 0;
    std::vector<Wait> waits;
  };

  struct Exit {
    std::uint64_t actor = 0;
    std::string kind;
    /// Its last.
    std::string state;
    Status reason;
    std::chrono::nanoseconds age{};
  };

  /// CPU devices share their cores, and so count as one.
  struct Device {
    /// As in "GPU:0".
    std::string name;
    int threads = 0;
    /// How long it has granted them to runs, added up over the threads.
    std::chrono::nanoseconds busy{};
    std::uint64_t waiting_runs = 0;
    /// An accelerator's own memory, or the process's resident memory.
    std::uint64_t bytes_in_use = 0;
    Status failure;
  };

  /// Since the start. Calls that are too brief for a step are not counted.
  struct Totals {
    std::uint64_t steps = 0;
    std::uint64_t failed_steps = 0;
    std::uint64_t collectives = 0;
    /// On links.
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
  };

  /// By id.
  std::vector<Actor> actors;
  /// Those that did not fit the report.
  std::uint64_t omitted_actors = 0;
  /// The latest, oldest first, without those of actors that were merely no longer needed.
  std::vector<Exit> exits;
  std::vector<Device> devices;
  /// "HOST:PORT" of the nodes on which it has sessions, such as a training job's workers.
  std::vector<std::string> peers;
  Totals totals;
  std::uint64_t running_steps = 0;
  /// Of clients in other processes, and the host memory that those hold.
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
