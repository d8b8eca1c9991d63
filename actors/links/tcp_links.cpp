#include "actors/links/tcp_links.hpp"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/strand.hpp>
#include <list>
#include <map>
#include <thread>

#include "actors/links/bridge.hpp"
#include "actors/links/listener.hpp"
#include "actors/links/tcp_channel.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

class TcpLink final : public Link {
 public:
  TcpLink(asio::io_context& io, std::shared_ptr<TcpChannel> channel)
      : in_order_(asio::make_strand(io)), channel_(std::move(channel)) {}
  TcpLink(const TcpLink&) = delete;
  TcpLink& operator=(const TcpLink&) = delete;

  ~TcpLink() override {
    // This fails only without memory, and the socket then closes with the I/O thread.
    attempt([&] { asio::post(in_order_, [channel = std::move(channel_)] { channel->close(); }); });
  }

  void send(Parcel parcel) override {
    asio::post(in_order_, [channel = channel_, parcel = std::move(parcel)]() mutable {
      channel->send(std::move(parcel));
    });
  }

 private:
  /// Posting straight to the context may reorder what an actor sends from different threads.
  asio::strand<asio::io_context::executor_type> in_order_;
  std::shared_ptr<TcpChannel> channel_;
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

  explicit TcpLinks(NetworkOptions options) : options_(std::move(options)) {
    if (!options_.credentials.empty()) tls_ = std::make_unique<Tls>(options_.credentials);
    if (options_.listen) listener_.emplace(io_, *options_.listen, tls_.get());
    thread_ = std::jthread([this] { io_.run(); });
  }

  TcpLinks(const TcpLinks&) = delete;
  TcpLinks& operator=(const TcpLinks&) = delete;
  ~TcpLinks() override { io_.stop(); }

  std::uint16_t port() const override { return listener_ ? listener_->port() : 0; }

  void serve(std::function<void(int)> take_socket) override {
    take_socket_ = std::move(take_socket);
    listener_.value().start(
        [this](const Greeting& theirs) {
          const bool is_full = theirs.word != Greeting::Word::for_link && clients_ >= max_clients;
          return is_full ? Greeting::Word::is_full : Greeting::Word::welcome;
        },
        [this](const std::string& peer, const Status& status, const Greeting& theirs,
               StreamPtr stream) {
          if (!status.ok()) return options_.log("connection_refused", peer, status.message);
          if (theirs.word == Greeting::Word::for_link)
            return admit_link(theirs.token, std::move(stream));
          admit_client(peer, std::move(stream));
        });
  }

  void dial_actors(const Address& address, ActorEvents events) override {
    const auto connected = [this, events = std::move(events)](const Status& status, const Greeting&,
                                                              StreamPtr stream) {
      const auto ended = [lost = events.lost](const Status& reason) {
        if (!reason.ok()) lost(reason);
      };
      ended(status.ok() ? attempt([&] { events.opened(bridge(std::move(stream), ended)); })
                        : status);
    };
    asio::post(io_, [this, address, connected] {
      std::make_shared<Handshake>(io_, tls_.get(), connected)
          ->dial(address, {.word = Greeting::Word::for_actors});
    });
  }

  LinkPtr accept(std::uint64_t token, Link::Events events) override {
    return make_link(std::move(events), [this, token](const auto& channel) {
      std::erase_if(expected_, [](const auto& entry) { return entry.second.expired(); });
      const auto early =
          std::ranges::find_if(visitors_, [&](const auto& each) { return each->token == token; });
      if (early == visitors_.end()) {
        expected_[token] = channel;
      } else {
        channel->open((*early)->stream);
        visitors_.erase(early);
      }
    });
  }

  LinkPtr dial(const Address& address, std::uint64_t token, Link::Events events) override {
    return make_link(std::move(events), [this, address, token](const auto& channel) {
      const auto connected = [channel, address](const Status& status, const Greeting&,
                                                StreamPtr stream) {
        if (status.ok()) return channel->open(std::move(stream));
        channel->lose({Code::unavailable,
                       fmt::format("cannot reach {}: {}", to_string(address), status.message)});
      };
      std::make_shared<Handshake>(io_, tls_.get(), connected)
          ->dial(address, {.word = Greeting::Word::for_link, .token = token});
    });
  }

 private:
  template <class Connect>
  LinkPtr make_link(Link::Events events, const Connect& connect) {
    auto channel = std::make_shared<TcpChannel>(io_, std::move(events));
    asio::post(io_, [channel, connect] {
      channel->await_peer();
      connect(channel);
    });
    return std::make_shared<TcpLink>(io_, std::move(channel));
  }

  int bridge(StreamPtr stream, Bridge::Ended ended) {
    return std::make_shared<Bridge>(io_, std::move(stream), options_.peer_timeout, std::move(ended))
        ->start();
  }

  void admit_client(const std::string& peer, StreamPtr stream) {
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
    take_socket_(socket);
  }

  void admit_link(std::uint64_t token, StreamPtr stream) {
    if (const auto entry = expected_.extract(token)) {
      if (const auto channel = entry.mapped().lock()) channel->open(std::move(stream));
      return;
    }
    if (visitors_.size() == max_visitors) visitors_.pop_front();
    const auto& visitor = visitors_.emplace_back(std::make_shared<Visitor>(
        Visitor{token, std::move(stream), asio::steady_timer(io_, TcpChannel::max_wait_for_peer)}));
    visitor->patience.async_wait(
        [this, weak = std::weak_ptr(visitor)](const IoError&) { visitors_.remove(weak.lock()); });
  }

  NetworkOptions options_;
  std::unique_ptr<Tls> tls_;
  asio::io_context io_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  std::optional<Listener> listener_;
  std::function<void(int)> take_socket_;
  int clients_ = 0;
  std::map<std::uint64_t, std::weak_ptr<TcpChannel>> expected_;
  std::list<std::shared_ptr<Visitor>> visitors_;
  /// Last, so that it has ended before the rest is destroyed.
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
