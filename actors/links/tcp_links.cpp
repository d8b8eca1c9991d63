#include "actors/links/tcp_links.hpp"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <future>
#include <list>
#include <map>
#include <thread>

#include "actors/links/bridge.hpp"
#include "actors/links/channel.hpp"
#include "actors/links/link_thread.hpp"
#include "actors/links/listener.hpp"
#include "actors/links/pipe_choice.hpp"
#include "messages/fail.hpp"
#include "messages/process_limits.hpp"

namespace troupe {
namespace {

using ChannelPtr = std::shared_ptr<Channel>;

class ChannelLink final : public Link {
 public:
  explicit ChannelLink(ChannelPtr channel) : channel_(std::move(channel)) {}
  ChannelLink(const ChannelLink&) = delete;
  ChannelLink& operator=(const ChannelLink&) = delete;

  // This fails only without memory, and the socket then closes with the link thread.
  ~ChannelLink() override {
    attempt([this] { channel_->close(); });
  }

  void send(Parcel parcel) override { channel_->send({&parcel, 1}); }
  void send_all(std::span<Parcel> parcels) override { channel_->send(parcels); }
  bool poll() override { return channel_->poll(); }
  void rest(bool expects_parcels) override { channel_->rest(expects_parcels); }
  bool is_shared_memory() const override { return channel_->is_shared_memory(); }

 private:
  ChannelPtr channel_;
};

/// A link's connection that came before its other end was opened.
struct Visitor {
  std::uint64_t token;
  StreamPtr stream;
  asio::steady_timer patience;
};

class TcpLinks final : public Links {
 public:
  static constexpr std::size_t max_visitors = 256;
  static constexpr int max_clients = 256;
  /// A further port may be a coordinator's, which hears from all members of its group.
  static constexpr int max_clients_with_members = max_clients + 4096;
  /// More than they take, so that the next peer can still be accepted, and told why it is refused.
  static constexpr int descriptors_for_link = 6;
  static constexpr int descriptors_for_client = 24;

  explicit TcpLinks(NetworkOptions options) : options_(std::move(options)) {
    if (!options_.credentials.empty()) {
      tls_ = std::make_unique<Tls>(options_.credentials, options_.listen.has_value());
    }
    if (options_.listen) {
      listener_ = std::make_shared<Listener>(io_, *options_.listen,
                                             Trust{tls_.get(), options_.admits_other_users});
    }
    thread_ = std::jthread([this] { io_.run(); });
  }

  TcpLinks(const TcpLinks&) = delete;
  TcpLinks& operator=(const TcpLinks&) = delete;

  ~TcpLinks() override {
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
                                                     Trust{tls_.get(), is_insecure});
    start(*listener, max_clients_with_members, std::move(take_socket));
    // It waits, so that the port is free for whoever comes next.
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

  void dial_actors(const Address& address, ActorEvents events) override {
    const auto connected = [this, events = std::move(events)](const Status& status, const Greeting&,
                                                              StreamPtr stream) {
      const auto ended = [lost = events.lost](const Status& reason) {
        if (!reason.ok()) lost(reason);
      };
      if (!status.ok()) return ended(status);
      ended(attempt([&] { events.opened(bridge(std::move(stream), ended)); }));
    };
    asio::post(io_, [this, address, connected] {
      std::make_shared<Handshake>(io_, Trust{tls_.get(), options_.dials_other_users}, connected)
          ->dial(address, {.word = Greeting::Word::for_actors});
    });
  }

  LinkPtr accept(std::uint64_t token, Link::Events events) override {
    return make_link(std::move(events), [this, token](const ChannelPtr& channel) {
      std::erase_if(expected_, [](const auto& entry) { return entry.second.expired(); });
      const auto early =
          std::ranges::find_if(visitors_, [&](const auto& each) { return each->token == token; });
      if (early == visitors_.end()) {
        expected_[token] = channel;
      } else {
        settle_pipe((*early)->stream, options_.shares_memory, opener(channel, (*early)->stream));
        visitors_.erase(early);
      }
    });
  }

  LinkPtr dial(const Address& address, std::uint64_t token, Link::Events events) override {
    return make_link(std::move(events), [this, address, token](const ChannelPtr& channel) {
      if (address.host.empty()) return dial_self(token, channel);
      const auto connected = [this, channel, address](const Status& status, const Greeting&,
                                                      const StreamPtr& stream) {
        if (status.ok()) {
          return propose_pipe(stream, options_.shares_memory, opener(channel, stream));
        }
        const bool is_lasting =
            status.code == Code::resource_exhausted || status.code == Code::permission_denied;
        channel->lose({is_lasting ? status.code : Code::unavailable,
                       fmt::format("cannot reach {}: {}", to_string(address), status.message)});
      };
      std::make_shared<Handshake>(io_, Trust{tls_.get(), options_.dials_other_users}, connected)
          ->dial(address, {.word = Greeting::Word::for_link, .token = token});
    });
  }

 private:
  void start(Listener& listener, int most_clients, std::function<void(int)> take_socket) {
    listener.start(
        [this, most_clients](const Greeting& theirs) {
          const bool is_link = theirs.word == Greeting::Word::for_link;
          if (!is_link && clients_ >= most_clients) return Greeting::Word::is_full;
          return can_open_descriptors(is_link ? descriptors_for_link : descriptors_for_client)
                     ? Greeting::Word::welcome
                     : Greeting::Word::lacks_descriptors;
        },
        [this, take_socket = std::move(take_socket)](const std::string& peer, const Status& status,
                                                     const Greeting& theirs, StreamPtr stream) {
          if (!status.ok()) return options_.log("connection_refused", peer, status.message);
          if (theirs.word == Greeting::Word::for_link)
            return admit_link(theirs.token, std::move(stream));
          admit_client(peer, std::move(stream), take_socket);
        });
  }

  LinkPtr make_link(Link::Events events, std::function<void(const ChannelPtr&)> connect) {
    auto channel =
        std::make_shared<Channel>(link_thread_, std::move(events), options_.peer_timeout);
    link_thread_.wake(*channel);
    asio::post(io_, [channel, connect = std::move(connect)] {
      if (Status status = attempt([&] { connect(channel); }); !status.ok()) {
        channel->lose(std::move(status));
      }
    });
    return std::make_shared<ChannelLink>(std::move(channel));
  }

  /// Opens the channel with the pipe that is chosen over `stream`, if that happens in time.
  PipeChosen opener(const ChannelPtr& channel, const StreamPtr& stream) {
    const auto patience = std::make_shared<asio::steady_timer>(io_, Channel::max_wait_for_peer);
    patience->async_wait([stream](const IoError& cancelled) {
      if (!cancelled) stream->close();
    });
    return [channel, patience](const Status& status, PipePtr pipe) {
      patience->cancel();
      if (status.ok()) return channel->open(std::move(pipe));
      channel->lose(status);
    };
  }

  void dial_self(std::uint64_t token, const ChannelPtr& channel) {
    using Local = asio::local::stream_protocol;
    std::array<Descriptor, 2> ends = socket_pair();
    const auto stream = [&](int end) {
      return std::make_shared<SocketStream<Local::socket>>(io_, Local(), ends.at(end).release());
    };
    const StreamPtr ours = stream(0);
    admit_link(token, stream(1));
    propose_pipe(ours, options_.shares_memory, opener(channel, ours));
  }

  int bridge(StreamPtr stream, Bridge::Ended ended) {
    return std::make_shared<Bridge>(io_, std::move(stream), options_.peer_timeout, std::move(ended))
        ->start();
  }

  void admit_client(const std::string& peer, StreamPtr stream,
                    const std::function<void(int)>& take_socket) {
    options_.log("client_connected", peer, "");
    ++clients_;
    const auto ended = [this, peer](const Status& reason) {
      --clients_;
      options_.log("client_left", peer, reason.message);
    };
    int socket = -1;
    if (const Status status = attempt([&] { socket = bridge(std::move(stream), ended); });
        !status.ok())
      return ended(status);
    take_socket(socket);
  }

  void admit_link(std::uint64_t token, StreamPtr stream) {
    if (const auto entry = expected_.extract(token)) {
      if (const auto channel = entry.mapped().lock()) {
        settle_pipe(stream, options_.shares_memory, opener(channel, stream));
      }
      return;
    }
    if (visitors_.size() == max_visitors) visitors_.pop_front();
    const auto& visitor = visitors_.emplace_back(std::make_shared<Visitor>(
        Visitor{token, std::move(stream), asio::steady_timer(io_, Channel::max_wait_for_peer)}));
    visitor->patience.async_wait(
        [this, weak = std::weak_ptr(visitor)](const IoError&) { visitors_.remove(weak.lock()); });
  }

  NetworkOptions options_;
  std::unique_ptr<Tls> tls_;
  LinkThread link_thread_;
  asio::io_context io_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  std::shared_ptr<Listener> listener_;
  int clients_ = 0;
  std::map<std::uint64_t, std::weak_ptr<Channel>> expected_;
  std::list<std::shared_ptr<Visitor>> visitors_;
  std::jthread thread_;
};

}  // namespace

std::shared_ptr<Links> make_tcp_links(const NetworkOptions& options) {
  return std::make_shared<TcpLinks>(options);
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
