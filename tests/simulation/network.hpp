#pragma once

#include <deque>
#include <list>

#include "actors/support/worker_env.hpp"

namespace troupe::test {

/// Links and actor connections between simulated processes, which deliver only when they are told
/// to. Processes are numbered, and a process's port is its number.
class SimulatedNetwork {
 public:
  static constexpr std::chrono::seconds peer_timeout{4};

  /// What one end of a connection has yet to receive, in order.
  struct Inbox {
    int process = 0;
    std::deque<Task>* deliveries = nullptr;
  };
  /// Sees each packet that is sent, with the token of its link.
  using Tap = std::function<void(std::uint64_t, const Packet&)>;

  explicit SimulatedNetwork(caf::actor_system& system);
  SimulatedNetwork(const SimulatedNetwork&) = delete;
  SimulatedNetwork& operator=(const SimulatedNetwork&) = delete;
  ~SimulatedNetwork();

  std::shared_ptr<Transport> transport_of(int process);
  WorkerEnv::Connector connector_of(int process);
  /// Makes `actor` the one that connections to `process` get.
  void publish(int process, caf::strong_actor_ptr actor);

  /// The inboxes that may take their next delivery. It first breaks the connections that are due.
  const std::vector<Inbox>& deliverable();

  /// Holds up one open connection. If that lasts longer than the peer timeout, both ends lose it.
  void delay_one(std::size_t choice, TimePoint::duration time);
  /// Does the same to all connections between two processes, and to those opened meanwhile.
  void partition(int one, int other, TimePoint::duration time);
  /// Breaks a process's connections, and refuses new ones. What it has sent may still arrive.
  void crash(int process, bool drops_sent_data);

  /// The process takes no delivery for so long. After the peer timeout the others lose it, and when
  /// it resumes, it finds what they had sent until then.
  void freeze(int process, TimePoint::duration time);
  bool is_frozen(int process) const;

  void set_tap(Tap tap) { tap_ = std::move(tap); }
  /// How many writes, of one packet or of several, all links have made.
  std::size_t writes() const { return writes_; }

 private:
  struct Connection;
  class SimulatedLink;
  class SimulatedTransport;
  class Proxy;

  struct Partition {
    std::pair<int, int> processes;
    TimePoint start;
    TimePoint::duration time;
  };

  struct Freeze {
    TimePoint start;
    TimePoint end;
  };

  TimePoint now() const;
  /// Side 0 accepts, and side 1 connects. `peer` is the process at the other end, if that is known.
  LinkPtr open_link(int process, std::uint64_t token, int side, int peer, Link::Events events);
  void break_if_due(Connection& connection);
  /// Applies the partitions and crashes that concern a connection whose ends are known.
  void apply_faults(Connection& connection);
  /// A handle to `actor` for the process at `side` of the connection.
  caf::strong_actor_ptr proxy_for(const std::shared_ptr<Connection>& connection, int side,
                                  const caf::strong_actor_ptr& actor);

  caf::actor_system* system_;
  std::list<std::shared_ptr<Connection>> connections_;
  std::map<int, caf::strong_actor_ptr> published_;
  std::vector<Partition> partitions_;
  std::vector<int> crashed_;
  /// The latest of each process.
  std::map<int, Freeze> freezes_;
  /// Connections time out only when the clock has moved on from here.
  TimePoint checked_at_;
  std::vector<Inbox> deliverable_;
  Tap tap_;
  std::size_t writes_ = 0;
};

}  // namespace troupe::test
