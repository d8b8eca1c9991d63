#include "tests/simulation/network.hpp"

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

}  // namespace

struct SimulatedNetwork::Connection {
  struct End {
    int process = unknown_process;
    bool is_open = false;
    Inbox inbox;
    Link::Events events;
    /// This end's handles to the other end's actors.
    std::vector<caf::strong_actor_ptr> proxies;
  };

  bool joins(std::pair<int, int> processes) const {
    return std::minmax(ends[0].process, ends[1].process) ==
           std::minmax(processes.first, processes.second);
  }

  void delay(TimePoint start, TimePoint::duration time) {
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
      for (const caf::strong_actor_ptr& proxy : std::exchange(end.proxies, {})) {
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
};

class SimulatedNetwork::SimulatedLink final : public Link {
 public:
  SimulatedLink(std::shared_ptr<Connection> connection, int side, std::size_t& writes)
      : connection_(std::move(connection)), side_(side), writes_(&writes) {}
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
    ++*writes_;
    Connection::End& theirs = connection_->ends.at(1 - side_);
    for (const Packet& packet : packets) {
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
  std::size_t* writes_;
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
    return network_->open_link(process_, token, 0, std::move(events));
  }
  LinkPtr connect(const Address& /*address*/, std::uint64_t token, Link::Events events) override {
    return network_->open_link(process_, token, 1, std::move(events));
  }

 private:
  SimulatedNetwork* network_;
  int process_;
};

/// Stands for an actor at the other end of a connection, as CAF's own proxies do.
class SimulatedNetwork::Proxy final : public caf::actor_proxy {
 public:
  Proxy(caf::actor_config& config, std::function<void(caf::message)> forward)
      : actor_proxy(config), forward_(std::move(forward)) {}

  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit* /*unit*/) override {
    if (forward_) forward_(element->move_content_to_message());
  }

  void kill_proxy(caf::execution_unit* unit, caf::error reason) override {
    forward_ = nullptr;
    cleanup(std::move(reason), unit);
  }

 private:
  std::function<void(caf::message)> forward_;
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

LinkPtr SimulatedNetwork::open_link(int process, std::uint64_t token, int side,
                                    Link::Events events) {
  auto found = std::ranges::find(connections_, token, &Connection::token);
  if (found == connections_.end()) {
    found = connections_.insert(found, std::make_shared<Connection>(Connection{token, {}, now()}));
  }
  Connection::End& end = (*found)->ends.at(side);
  end.process = process;
  end.is_open = true;
  end.events = std::move(events);
  apply_faults(**found);
  return std::make_shared<SimulatedLink>(*found, side, writes_);
}

WorkerEnv::Connector SimulatedNetwork::connector_of(int process) {
  return [this, process](const Address& address, const std::function<void(Status)>& lost) {
    const auto offered = Promise<caf::strong_actor_ptr>::make();
    const auto connection = connections_.emplace_back(std::make_shared<Connection>());
    connection->ends = {Connection::End{process, true}, Connection::End{address.port, true}};
    connection->ends[0].events.lost = [offered, lost](const Status& reason) {
      offered.set_status(reason);
      if (lost && reason.message != connection_closed().message) lost(reason);
    };
    apply_faults(*connection);
    connection->post(0, [this, offered, weak = std::weak_ptr(connection), node = address.port] {
      offered.set_value(proxy_for(weak.lock(), 0, published_.at(node)));
    });
    return offered.future();
  };
}

caf::strong_actor_ptr SimulatedNetwork::proxy_for(const std::shared_ptr<Connection>& connection,
                                                  int side, const caf::strong_actor_ptr& actor) {
  const auto localise = [this, connection, side]<class Handle>(Handle& handle) {
    handle = caf::actor_cast<Handle>(
        proxy_for(connection, 1 - side, caf::actor_cast<caf::strong_actor_ptr>(handle)));
  };
  const auto forward = [=](caf::message message) {
    connection->post(1 - side, [=]() mutable {
      if (message.match_elements<OpenSession>())
        localise(message.get_mutable_as<OpenSession>(0).client);
      if (message.match_elements<SessionOpened>())
        localise(message.get_mutable_as<SessionOpened>(0).session);
      if (message.match_elements<Inspect>()) localise(message.get_mutable_as<Inspect>(0).inspector);
      actor->enqueue(nullptr, caf::make_message_id(), std::move(message), nullptr);
    });
  };
  caf::actor_config config;
  auto proxy = caf::make_actor<Proxy, caf::strong_actor_ptr>(
      system_->next_actor_id(), system_->node(), system_, config, forward);
  connection->ends.at(side).proxies.push_back(proxy);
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
    connection.lose(0, connection_closed());
    connection.lose(1, connection_closed());
  }
}

std::vector<SimulatedNetwork::Inbox*> SimulatedNetwork::deliverable() {
  std::erase_if(connections_, [](const auto& connection) {
    return std::ranges::all_of(connection->ends, [](const Connection::End& end) {
      return end.process != unknown_process && !end.is_open;
    });
  });
  std::vector<Inbox*> inboxes;
  const TimePoint time = now();
  for (const auto& connection : connections_) {
    const bool is_alone =
        std::ranges::count(connection->ends, unknown_process, &Connection::End::process) > 0;
    if (time >= connection->lost_at ||
        (is_alone && !connection->is_broken && time >= connection->opened_at + handshake_timeout)) {
      connection->lost_at = TimePoint::max();
      for (const int side : {0, 1}) {
        connection->ends.at(side).inbox.clear();
        connection->lose(side, {Code::unavailable, "it has been silent for too long"});
      }
    }
    if (time < connection->silent_until) continue;
    for (Connection::End& end : connection->ends) {
      if (end.is_open && !end.inbox.empty()) inboxes.push_back(&end.inbox);
    }
  }
  return inboxes;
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
  for (const auto& connection : connections_) {
    if (connection->is_broken) continue;
    if (std::ranges::count(connection->ends, process, &Connection::End::process) == 0) continue;
    for (Connection::End& end : connection->ends) {
      if (end.process == process || drops_sent_data) end.inbox.clear();
    }
    apply_faults(*connection);
  }
}

}  // namespace troupe::test
