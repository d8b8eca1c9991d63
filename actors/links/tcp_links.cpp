#include "actors/links/tcp_links.hpp"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/strand.hpp>
#include <list>
#include <map>
#include <thread>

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

/// A connection that no link has claimed yet.
struct Visitor {
  Tcp::socket socket;
  asio::steady_timer patience;
  std::uint64_t token = 0;
  bool is_introduced = false;
};

class TcpLinks final : public Links {
 public:
  static constexpr std::size_t max_visitors = 256;

  explicit TcpLinks(const std::optional<std::string>& host) {
    if (host) {
      try {
        acceptor_ = Tcp::acceptor(io_, {asio::ip::make_address(*host), 0});
      } catch (const boost::system::system_error& error) {
        fail(Code::unavailable, "cannot listen on {}: {}", *host, error.code().message());
      }
      port_ = acceptor_.local_endpoint().port();
      admit_next();
    }
    thread_ = std::jthread([this] { io_.run(); });
  }

  TcpLinks(const TcpLinks&) = delete;
  TcpLinks& operator=(const TcpLinks&) = delete;
  ~TcpLinks() override { io_.stop(); }

  std::uint16_t port() const override { return port_; }

  LinkPtr accept(std::uint64_t token, Link::Events events) override {
    return make_link(std::move(events), [this, token](const auto& channel) {
      std::erase_if(expected_, [](const auto& entry) { return entry.second.expired(); });
      expected_[token] = channel;
      pair_up(token);
    });
  }

  LinkPtr dial(const Address& address, std::uint64_t token, Link::Events events) override {
    return make_link(std::move(events),
                     [address, token](const auto& channel) { channel->dial(address, token); });
  }

 private:
  using VisitorPtr = std::shared_ptr<Visitor>;

  template <class Connect>
  LinkPtr make_link(Link::Events events, const Connect& connect) {
    auto channel = std::make_shared<TcpChannel>(io_, std::move(events));
    asio::post(io_, [channel, connect] {
      channel->await_peer();
      connect(channel);
    });
    return std::make_shared<TcpLink>(io_, std::move(channel));
  }

  void admit_next() {
    acceptor_.async_accept([this](const IoError& error, Tcp::socket socket) {
      if (!error) {
        admit(std::move(socket));
        return admit_next();
      }
      // Out of descriptors, most likely. Retrying at once would spin.
      pause_.expires_after(std::chrono::milliseconds(100));
      pause_.async_wait([this](const IoError&) { admit_next(); });
    });
  }

  void admit(Tcp::socket socket) {
    if (visitors_.size() == max_visitors) dismiss(VisitorPtr(visitors_.front()));
    const auto visitor = visitors_.emplace_back(std::make_shared<Visitor>(
        Visitor{std::move(socket), asio::steady_timer(io_, TcpChannel::max_wait_for_peer)}));
    visitor->patience.async_wait([this, visitor](const IoError&) { dismiss(visitor); });
    asio::async_read(visitor->socket, asio::buffer(&visitor->token, sizeof visitor->token),
                     [this, visitor](const IoError& error, std::size_t) {
                       if (error) return dismiss(visitor);
                       visitor->is_introduced = true;
                       pair_up(visitor->token);
                     });
  }

  void pair_up(std::uint64_t token) {
    const auto found = std::ranges::find_if(
        visitors_, [&](const VisitorPtr& v) { return v->is_introduced && v->token == token; });
    if (found == visitors_.end() || !expected_.contains(token)) return;
    const VisitorPtr visitor = std::move(*found);
    visitors_.erase(found);
    if (const auto channel = expected_.extract(token).mapped().lock()) {
      channel->adopt(std::move(visitor->socket));
    }
    dismiss(visitor);
  }

  void dismiss(const VisitorPtr& visitor) {
    visitor->patience.cancel();
    visitor->socket = Tcp::socket(io_);
    visitors_.remove(visitor);
  }

  asio::io_context io_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  Tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::uint16_t port_ = 0;
  std::map<std::uint64_t, std::weak_ptr<TcpChannel>> expected_;
  std::list<VisitorPtr> visitors_;
  /// Last, so that it has ended before the rest is destroyed.
  std::jthread thread_;
};

}  // namespace

std::shared_ptr<Links> make_tcp_links(const std::optional<std::string>& host) {
  return std::make_shared<TcpLinks>(host);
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
