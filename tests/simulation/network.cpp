#include "tests/simulation/network.hpp"

#include <system_error>

#include "actors/support/actor.hpp"
#include "messages/codecs/packet_codec.hpp"
#include "messages/protocols/node.hpp"
#include "messages/support/fail.hpp"
//
#include <caf/actor_proxy.hpp>
#include <caf/make_actor.hpp>

namespace troupe::test {
namespace {

constexpr int unknown_process = -1;
constexpr std::chrono::seconds handshake_timeout{10};

Status connection_closed() {
  return {Code::unavailable, "the connection was closed"};
}

Status connection_refused() {
  return {Code::unavailable, std::make_error_code(std::errc::connection_refused).message()};
}

Status connection_silent() {
  return {Code::unavailable, "it has been silent for too long"};
}

Status no_connection_within(std::chrono::seconds time) {
  return {Code::unavailable, fmt::format("no connection within {} s", time.count())};
}

/// Calls `visit` with the actor's handle in a message, if it has one.
template <class Visit>
void visit_handle(caf::message& message, const Visit& visit) {
  const auto visit_field = [&]<class Message, class Field>(Field Message::* field) {
    if (message.match_elements<Message>()) visit(message.get_mutable_as<Message>(0).*field);
  };
  visit_field(&OpenSession::client);
  visit_field(&SessionOpened::session);
  visit_field(&Inspect::inspector);
  visit_field(&OpenTrainer::client);
  visit_field(&TrainerOpened::trainer);
  visit_field(&JoinRequest::member);
  if (message.match_elements<JoinEpoch>()) visit(message.get_mutable_as<JoinEpoch>(0).join.group);
}

}  // namespace

struct SimulatedNetwork::Connection {
  struct End {
    int process = unknown_process;
    bool is_open = false;
    bool has_opened = is_open;
    std::deque<Task> inbox;
    Link::Events events;
    /// This end's handles to the other end's actors, by the ids of those.
    std::map<caf::actor_id, caf::strong_actor_ptr> proxies;
  };

  bool joins(std::pair<int, int> processes) const {
    return std::minmax(ends[0].process, ends[1].process) ==
           std::minmax(processes.first, processes.second);
  }

  void delay(TimePoint start, TimePoint::duration time) {
    if (has_timed_out) return;
    silent_until =
        std::max(silent_until, start + std::min<TimePoint::duration>(time, peer_timeout));
    if (time > peer_timeout) lost_at = std::min(lost_at, start + peer_timeout);
  }

  /// Tells an end of the loss, after what is in its inbox.
  void lose(int side, const Status& reason) {
    is_broken = true;
    End& end = ends.at(side);
    end.inbox.emplace_back([&end, reason] {
      end.is_open = false;
      if (const auto lost = std::exchange(end.events, {}).lost) lost(reason);
      for (const auto& [id, proxy] : std::exchange(end.proxies, {})) {
        dynamic_cast<caf::actor_proxy&>(*proxy->get())
            .kill_proxy(nullptr, caf::exit_reason::remote_link_unreachable);
      }
    });
  }

  void post(int side, Task delivery) {
    if (!is_broken) ends.at(side).inbox.push_back(std::move(delivery));
  }

  std::uint64_t token = 0;
  std::array<End, 2> ends;
  TimePoint opened_at;
  TimePoint silent_until;
  TimePoint lost_at = TimePoint::max();
  bool is_broken = false;
  /// The ends notice that by themselves, so nothing can hold the news up.
  bool has_timed_out = false;
};

class SimulatedNetwork::SimulatedLink final : public Link {
 public:
  SimulatedLink(std::shared_ptr<Connection> connection, int side, SimulatedNetwork& network)
      : connection_(std::move(connection)), side_(side), network_(&network) {}
  SimulatedLink(const SimulatedLink&) = delete;
  SimulatedLink& operator=(const SimulatedLink&) = delete;

  ~SimulatedLink() override {
    Connection::End& ours = connection_->ends.at(side_);
    ours.events = {};
    ours.is_open = false;
    if (!connection_->is_broken) connection_->lose(1 - side_, connection_closed());
  }

  void send(Packet packet) override { send_all({&packet, 1}); }

  void send_all(std::span<Packet> packets) override {
    ++network_->writes_;
    Connection::End& theirs = connection_->ends.at(1 - side_);
    for (const Packet& packet : packets) {
      if (network_->tap_) network_->tap_(connection_->token, packet);
      // What a real link delivers is its receiver's alone.
      connection_->post(1 - side_,
                        [&theirs, bytes = packet_to_bytes(packet), keepalive = packet.keepalive] {
                          const auto arrived = theirs.events.arrived;
                          arrived(packet_from_bytes(bytes));
                        });
    }
  }

 private:
  std::shared_ptr<Connection> connection_;
  int side_;
  SimulatedNetwork* network_;
};

class SimulatedNetwork::SimulatedTransport final : public Transport {
 public:
  SimulatedTransport(SimulatedNetwork& network, int process)
      : network_(&network), process_(process) {}

  // Actors connect through `connector_of`, which needs no sockets.
  void serve(std::function<void(int)> /*take_socket*/) override {}
  void connect_actors(const Address& /*address*/, ActorEvents events) override {
    events.lost({Code::unimplemented, "there are no sockets"});
  }
  Port open_port(const Address& /*address*/, bool /*is_insecure*/,
                 std::function<void(int)> /*take_socket*/) override {
    fail(Code::unimplemented, "there are no sockets");
  }
  std::uint16_t port() const override { return process_; }

  LinkPtr accept(std::uint64_t token, Link::Events events) override {
    return network_->open_link(process_, token, 0, unknown_process, std::move(events));
  }
  LinkPtr connect(const Address& address, std::uint64_t token, Link::Events events) override {
    const int peer = address.port != 0 ? address.port : unknown_process;
    return network_->open_link(process_, token, 1, peer, std::move(events));
  }

 private:
  SimulatedNetwork* network_;
  int process_;
};

/// Stands for an actor at the other end of a connection, as CAF's own proxies do.
class SimulatedNetwork::Proxy final : public caf::actor_proxy {
 public:
  /// Takes the id of a message's sender, and the message.
  using Forward = std::function<void(caf::actor_id, caf::message)>;

  Proxy(caf::actor_config& config, Forward forward)
      : actor_proxy(config), forward_(std::move(forward)) {}

  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit* /*unit*/) override {
    const caf::actor_id sender = element->sender ? element->sender->id() : caf::invalid_actor_id;
    if (forward_) forward_(sender, element->move_content_to_message());
  }

  void kill_proxy(caf::execution_unit* unit, caf::error reason) override {
    forward_ = nullptr;
    cleanup(std::move(reason), unit);
  }

 private:
  Forward forward_;
};

SimulatedNetwork::SimulatedNetwork(caf::actor_system& system) : system_(&system) {}

SimulatedNetwork::~SimulatedNetwork() {
  // Proxies and their connections own each other.
  for (const auto& connection : connections_) {
    for (const int side : {0, 1}) {
      connection->lose(side, connection_closed());
      std::exchange(connection->ends.at(side).inbox, {}).back()();
    }
  }
}

TimePoint SimulatedNetwork::now() const {
  return system_->clock().now();
}

std::shared_ptr<Transport> SimulatedNetwork::transport_of(int process) {
  return std::make_shared<SimulatedTransport>(*this, process);
}

void SimulatedNetwork::publish(int process, caf::strong_actor_ptr actor) {
  published_[process] = std::move(actor);
  std::erase(crashed_, process);
}

LinkPtr SimulatedNetwork::open_link(int process, std::uint64_t token, int side, int peer,
                                    Link::Events events) {
  auto found = std::ranges::find(connections_, token, &Connection::token);
  if (found == connections_.end()) {
    found = connections_.insert(found, std::make_shared<Connection>(Connection{token, {}, now()}));
  }
  Connection::End& end = (*found)->ends.at(side);
  end.process = process;
  end.is_open = end.has_opened = true;
  end.events = std::move(events);
  if (int& other = (*found)->ends.at(1 - side).process; other == unknown_process) other = peer;
  apply_faults(**found);
  return std::make_shared<SimulatedLink>(*found, side, *this);
}

WorkerEnv::Connector SimulatedNetwork::connector_of(int process) {
  return [this, process](const Address& address, const std::function<void(Status)>& lost) {
    const auto offered = Promise<caf::strong_actor_ptr>::make();
    const auto connection = connections_.emplace_back(std::make_shared<Connection>());
    connection->opened_at = now();
    connection->ends = {Connection::End{process, true}, Connection::End{address.port, true}};
    connection->ends[0].events.lost = [offered, lost](const Status& reason) {
      offered.set_status(reason);
      if (lost && reason.message != connection_closed().message) lost(reason);
    };
    apply_faults(*connection);
    connection->post(1, [this, offered, weak = std::weak_ptr(connection), port = address.port] {
      weak.lock()->post(0, [this, offered, weak, node = published_.at(port)] {
        offered.set_value(proxy_for(weak.lock(), 0, node));
      });
    });
    return offered.future();
  };
}

caf::strong_actor_ptr SimulatedNetwork::proxy_for(const std::shared_ptr<Connection>& connection,
                                                  int side, const caf::strong_actor_ptr& actor) {
  auto& proxies = connection->ends.at(side).proxies;
  if (proxies.contains(actor->id())) return proxies.at(actor->id());
  const auto localise = [this, connection, side]<class Handle>(Handle& handle) {
    handle = caf::actor_cast<Handle>(
        proxy_for(connection, 1 - side, caf::actor_cast<caf::strong_actor_ptr>(handle)));
  };
  const auto forward = [=](caf::actor_id sender, caf::message message) {
    connection->post(1 - side, [=]() mutable {
      visit_handle(message, localise);
      const auto& known = connection->ends.at(1 - side).proxies;
      actor->enqueue(known.contains(sender) ? known.at(sender) : nullptr, caf::make_message_id(),
                     std::move(message), nullptr);
    });
  };
  caf::actor_config config;
  auto proxy = caf::make_actor<Proxy, caf::strong_actor_ptr>(
      system_->next_actor_id(), system_->node(), system_, config, forward);
  proxies[actor->id()] = proxy;
  actor->get()->attach_functor(
      [weak = std::weak_ptr(connection), side, proxy](const caf::error& reason) {
        const auto open = weak.lock();
        if (!open) return;
        open->post(side, [proxy, reason] {
          dynamic_cast<caf::actor_proxy&>(*proxy->get()).kill_proxy(nullptr, reason);
        });
      });
  return proxy;
}

void SimulatedNetwork::apply_faults(Connection& connection) {
  for (const auto& [processes, start, time] : partitions_) {
    if (connection.joins(processes) && start + time > now())
      connection.delay(now(), start + time - now());
  }
  for (const int side : {0, 1}) {
    if (std::ranges::count(crashed_, connection.ends.at(side).process) == 0) continue;
    if (connection.is_broken) return;
    connection.lose(0, connection_refused());
    connection.lose(1, connection_refused());
  }
}

void SimulatedNetwork::break_if_due(Connection& connection) {
  auto& ends = connection.ends;
  const bool is_alone = !ends[0].has_opened || !ends[1].has_opened;
  const bool is_overdue =
      is_alone && !connection.is_broken && now() >= connection.opened_at + handshake_timeout;
  if (now() >= connection.lost_at || is_overdue) {
    connection.lost_at = TimePoint::max();
    connection.has_timed_out = true;
    for (const int side : {0, 1}) {
      ends.at(side).inbox.clear();
      connection.lose(side,
                      is_alone ? no_connection_within(handshake_timeout) : connection_silent());
    }
  }
  for (const int side : {0, 1}) {
    const int process = ends.at(side).process;
    const int peer = ends.at(1 - side).process;
    if (is_alone || connection.is_broken || !is_frozen(peer) || is_frozen(process)) continue;
    // A process counts heartbeats, so the time in which it was frozen itself does not count.
    const TimePoint since =
        std::max({connection.opened_at, freezes_[peer].start, freezes_[process].end});
    if (now() < since + peer_timeout) continue;
    connection.has_timed_out = true;
    connection.lose(side, connection_silent());
    connection.lose(1 - side, connection_closed());
  }
}

const std::vector<SimulatedNetwork::Inbox>& SimulatedNetwork::deliverable() {
  const TimePoint time = now();
  if (std::exchange(checked_at_, time) != time) {
    for (const auto& connection : connections_) break_if_due(*connection);
  }
  deliverable_.clear();
  std::erase_if(connections_, [&](const auto& connection) {
    const bool may_open = time < connection->opened_at + handshake_timeout;
    return std::ranges::none_of(connection->ends, [&](const Connection::End& end) {
      return end.is_open || (may_open && !end.has_opened);
    });
  });
  for (const auto& connection : connections_) {
    if (time < connection->silent_until && !connection->has_timed_out) continue;
    for (Connection::End& end : connection->ends) {
      if (end.is_open && !end.inbox.empty() && !is_frozen(end.process))
        deliverable_.push_back({end.process, &end.inbox});
    }
  }
  return deliverable_;
}

void SimulatedNetwork::delay_one(std::size_t choice, TimePoint::duration time) {
  if (connections_.empty()) return;
  (*std::next(connections_.begin(), static_cast<int>(choice % connections_.size())))
      ->delay(now(), time);
}

void SimulatedNetwork::partition(int one, int other, TimePoint::duration time) {
  partitions_.push_back({{one, other}, now(), time});
  for (const auto& connection : connections_) {
    if (connection->joins({one, other})) connection->delay(now(), time);
  }
}

void SimulatedNetwork::crash(int process, bool drops_sent_data) {
  crashed_.push_back(process);
  freezes_.erase(process);
  for (const auto& connection : connections_) {
    if (connection->is_broken) continue;
    if (std::ranges::count(connection->ends, process, &Connection::End::process) == 0) continue;
    for (Connection::End& end : connection->ends) {
      if (end.process == process || drops_sent_data) end.inbox.clear();
    }
    for (const int side : {0, 1}) connection->lose(side, connection_closed());
  }
}

void SimulatedNetwork::freeze(int process, TimePoint::duration time) {
  if (!is_frozen(process)) freezes_[process].start = now();
  freezes_[process].end = std::max(freezes_[process].end, now() + time);
}

bool SimulatedNetwork::is_frozen(int process) const {
  const auto found = freezes_.find(process);
  return found != freezes_.end() && now() < found->second.end;
}

}  // namespace troupe::test
