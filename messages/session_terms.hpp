#pragma once

#include <cstdint>
#include <string>

// What a client and a node tell each other when a session opens.
namespace troupe {

struct SessionTerms {
  /// The same on all nodes of the client's cluster, and never 0.
  std::uint64_t context = 0;
  /// What the node is to this client, as in "/job:worker/task:1".
  std::string task;
  /// Counts the client's attempts at this task. A later session replaces an earlier one.
  std::uint64_t generation = 0;
  /// How long the session may go without a word from its client. 0 is for ever.
  std::int64_t lease_ns = 0;
  bool soft_placement = false;
};

struct OfferedDevice {
  std::string type;
  int index = 0;
  std::uint64_t incarnation = 0;
};

/// What a packet between two sessions holds, as its key says.
enum class Cargo : std::uint8_t { orders, answers, delivery };

}  // namespace troupe
