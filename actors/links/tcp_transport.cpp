#include "actors/links/tcp_transport.hpp"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <future>
#include <list>
#include <map>
#include <thread>

#include "actors/links/basp_proxy.hpp"
#include "actors/links/link_state.hpp"
#include "actors/links/link_thread.hpp"
#include "actors/links/listener.hpp"
#include "actors/links/stream_negotiation.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/process_limits.hpp"

namespace troupe {
namespace {

using LinkStatePtr = std::shared_ptr<LinkState>;

class LinkHandle final : public Link {
 public:
  explicit LinkHandle(LinkStatePtr state) : state_(std::move(state)) {}
  LinkHandle(const LinkHandle&) = delete;
  LinkHandle& operator=(const LinkHandle&) = delete;

  // This fails only without memory, and the socket then closes with the link thread.
  ~LinkHandle() override {
    catch_status([this] { state_->close(); });
  }

  void send(Packet packet) override { state_->send({&packet, 1}); }
  void send_all(std::span<Packet> packets) override { state_->send(packets); }
  bool poll() override { return state_->poll(); }
  void stop_polling(bool expects_packets) override { state_->stop_polling(expects_packets); }
  bool is_shared_memory() const override { return state_->is_shared_memory(); }

 private:
  LinkStatePtr state_;
};

/// A link's connection that came before its other end was opened.
struct EarlyConnection {
  std::uint64_t token;
  AsyncSocketPtr connection;
  asio::steady_timer timeout;
};

class TcpTransport final : public Transport {
 public:
  static constexpr std::size_t max_early_connections = 256;
  static constexpr int max_clients = 256;
  /// A further port may be a coordinator's, which hears from all members of its group.
  static constexpr int max_clients_with_members = max_clients + 4096;
  /// More than a peer needs, so that the next one can still be accepted, and told why it is
  /// refused.
  static constexpr int descriptors_for_link = 6;
  static constexpr int descriptors_for_client = 24;

  explicit TcpTransport(NetworkOptions options) : options_(std::move(options)) {
    if (!options_.credentials.empty()) {
      tls_ = std::make_unique<Tls>(options_.credentials, options_.listen.has_value());
    }
    if (options_.listen) {
      listener_ = std::make_shared<Listener>(io_, *options_.listen,
                                             PeerTrust{tls_.get(), options_.admits_other_users});
    }
    thread_ = std::jthread([this] { io_.run(); });
  }

  TcpTransport(const TcpTransport&) = delete;
  TcpTransport& operator=(const TcpTransport&) = delete;

  ~TcpTransport() override {
    io_.stop();
    thread_.join();
    link_thread_.stop();
  }

  std::uint16_t port() const override { return listener_ ? listener_->port() : 0; }

  Traffic traffic() const override {
    return {link_thread_.bytes_sent, link_thread_.bytes_received};
  }

  void serve(std::function<void(int)> take_socket) override {
    require(listener_ != nullptr, "the node does not listen");
    start(*listener_, max_clients, std::move(take_socket));
  }

  Port open_port(const Address& address, bool is_insecure,
                 std::function<void(int)> take_socket) override {
    const std::string host = resolve_host(address.host);
    if (!is_insecure && !tls_ && !is_loopback(host)) {
      fail(Code::permission_denied, "{} is not loopback, so it needs TLS credentials or 'insecure'",
           host);
    }
    const auto listener = std::make_shared<Listener>(io_, Address{host, address.port},
                                                     PeerTrust{tls_.get(), is_insecure});
    start(*listener, max_clients_with_members, std::move(take_socket));
    // Closing waits, so that the port is free for whoever comes next.
    const auto close = [this, listener](void*) {
      const auto closed = std::make_shared<std::promise<void>>();
      asio::post(io_, [listener, closed] {
        listener->close();
        closed->set_value();
      });
      closed->get_future().wait_for(std::chrono::seconds(1));
    };
    return {{address.host, listener->port()}, {nullptr, close}};
  }

  void connect_actors(const Address& address, ActorEvents events) override {
    const auto connected = [this, events = std::move(events)](const Status& status, const Hello&,
                                                              AsyncSocketPtr connection) {
      const auto ended = [lost = events.lost](const Status& reason) {
        if (!reason.ok()) lost(reason);
      };
      if (!status.ok()) return ended(status);
      ended(catch_status([&] { events.opened(start_basp_proxy(std::move(connection), ended)); }));
    };
    asio::post(io_, [this, address, connected] {
      std::make_shared<Handshake>(io_, PeerTrust{tls_.get(), options_.connects_to_other_users},
                                  connected)
          ->start_as_client(address, {.kind = Hello::Kind::for_actors});
    });
  }

  LinkPtr accept(std::uint64_t token, Link::Events events) override {
    return make_link(std::move(events), [this, token](const LinkStatePtr& state) {
      std::erase_if(expected_, [](const auto& entry) { return entry.second.expired(); });
      const auto early = std::ranges::find_if(
          early_connections_, [&](const auto& each) { return each->token == token; });
      if (early == early_connections_.end()) {
        expected_[token] = state;
      } else {
        negotiate_as_server((*early)->connection, options_.shares_memory,
                            open_when_chosen(state, (*early)->connection));
        early_connections_.erase(early);
      }
    });
  }

  LinkPtr connect(const Address& address, std::uint64_t token, Link::Events events) override {
    return make_link(std::move(events), [this, address, token](const LinkStatePtr& state) {
      if (address.host.empty()) return connect_to_self(token, state);
      const auto connected = [this, state, address](const Status& status, const Hello&,
                                                    const AsyncSocketPtr& connection) {
        if (status.ok()) {
          return negotiate_as_client(connection, options_.shares_memory,
                                     open_when_chosen(state, connection));
        }
        const bool is_permanent =
            status.code == Code::resource_exhausted || status.code == Code::permission_denied;
        state->fail_link({is_permanent ? status.code : Code::unavailable,
                          fmt::format("cannot reach {}: {}", to_string(address), status.message)});
      };
      std::make_shared<Handshake>(io_, PeerTrust{tls_.get(), options_.connects_to_other_users},
                                  connected)
          ->start_as_client(address, {.kind = Hello::Kind::for_link, .token = token});
    });
  }

 private:
  void start(Listener& listener, int most_clients, std::function<void(int)> take_socket) {
    listener.start(
        [this, most_clients](const Hello& theirs) {
          const bool is_link = theirs.kind == Hello::Kind::for_link;
          if (!is_link && clients_ >= most_clients) return Hello::Kind::is_full;
          return can_open_descriptors(is_link ? descriptors_for_link : descriptors_for_client)
                     ? Hello::Kind::accepted
                     : Hello::Kind::lacks_descriptors;
        },
        [this, take_socket = std::move(take_socket)](const std::string& peer, const Status& status,
                                                     const Hello& theirs,
                                                     AsyncSocketPtr connection) {
          if (!status.ok()) return options_.log("connection_refused", peer, status.message);
          if (theirs.kind == Hello::Kind::for_link)
            return admit_link(theirs.token, std::move(connection));
          admit_client(peer, std::move(connection), take_socket);
        });
  }

  LinkPtr make_link(Link::Events events, std::function<void(const LinkStatePtr&)> connect) {
    auto state =
        std::make_shared<LinkState>(link_thread_, std::move(events), options_.peer_timeout);
    link_thread_.wake(*state);
    asio::post(io_, [state, connect = std::move(connect)] {
      if (Status status = catch_status([&] { connect(state); }); !status.ok()) {
        state->fail_link(std::move(status));
      }
    });
    return std::make_shared<LinkHandle>(std::move(state));
  }

  /// Opens the link with the stream that is negotiated over `connection`, if that happens in time.
  StreamChosen open_when_chosen(const LinkStatePtr& state, const AsyncSocketPtr& connection) {
    const auto timeout = std::make_shared<asio::steady_timer>(io_, LinkState::max_wait_for_peer);
    timeout->async_wait([connection](const IoError& cancelled) {
      if (!cancelled) connection->close();
    });
    return [state, timeout](const Status& status, ByteStreamPtr stream) {
      timeout->cancel();
      if (status.ok()) return state->open(std::move(stream));
      state->fail_link(status);
    };
  }

  void connect_to_self(std::uint64_t token, const LinkStatePtr& state) {
    using Local = asio::local::stream_protocol;
    std::array<UniqueFd, 2> ends = socket_pair();
    const auto connection = [&](int end) {
      return std::make_shared<AsioSocket<Local::socket>>(io_, Local(), ends.at(end).release());
    };
    const AsyncSocketPtr ours = connection(0);
    admit_link(token, connection(1));
    negotiate_as_client(ours, options_.shares_memory, open_when_chosen(state, ours));
  }

  int start_basp_proxy(AsyncSocketPtr connection, BaspProxy::Ended ended) {
    return std::make_shared<BaspProxy>(io_, std::move(connection), options_.peer_timeout,
                                       std::move(ended))
        ->start();
  }

  void admit_client(const std::string& peer, AsyncSocketPtr connection,
                    const std::function<void(int)>& take_socket) {
    options_.log("client_connected", peer, "");
    ++clients_;
    const auto ended = [this, peer](const Status& reason) {
      --clients_;
      options_.log("client_left", peer, reason.message);
    };
    int socket = -1;
    if (const Status status =
            catch_status([&] { socket = start_basp_proxy(std::move(connection), ended); });
        !status.ok())
      return ended(status);
    take_socket(socket);
  }

  void admit_link(std::uint64_t token, AsyncSocketPtr connection) {
    if (const auto entry = expected_.extract(token)) {
      if (const auto state = entry.mapped().lock()) {
        negotiate_as_server(connection, options_.shares_memory,
                            open_when_chosen(state, connection));
      }
      return;
    }
    if (early_connections_.size() == max_early_connections) early_connections_.pop_front();
    const auto& early =
        early_connections_.emplace_back(std::make_shared<EarlyConnection>(EarlyConnection{
            token, std::move(connection), asio::steady_timer(io_, LinkState::max_wait_for_peer)}));
    early->timeout.async_wait([this, weak = std::weak_ptr(early)](const IoError&) {
      early_connections_.remove(weak.lock());
    });
  }

  NetworkOptions options_;
  std::unique_ptr<Tls> tls_;
  LinkThread link_thread_;
  asio::io_context io_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  std::shared_ptr<Listener> listener_;
  int clients_ = 0;
  std::map<std::uint64_t, std::weak_ptr<LinkState>> expected_;
  std::list<std::shared_ptr<EarlyConnection>> early_connections_;
  std::jthread thread_;
};

}  // namespace

std::shared_ptr<Transport> make_tcp_transport(const NetworkOptions& options) {
  return std::make_shared<TcpTransport>(options);
}

std::string resolve_host(const std::string& host) {
  asio::io_context io;
  IoError error;
  const auto found = Tcp::resolver(io).resolve(host, "", Tcp::resolver::flags(), error);
  require(!error && !found.empty(), "cannot resolve '{}': {}", host, error.message());
  for (const auto& entry : found) {
    if (entry.endpoint().address().is_v4()) return entry.endpoint().address().to_string();
  }
  return found.begin()->endpoint().address().to_string();
}

bool is_loopback(const std::string& numeric_host) {
  return asio::ip::make_address(numeric_host).is_loopback();
}

}  // namespace troupe
