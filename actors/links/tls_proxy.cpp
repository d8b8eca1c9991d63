#include "actors/links/async_socket.hpp"
//
#include <boost/asio/local/stream_protocol.hpp>

namespace troupe {
namespace {

using Local = asio::local::stream_protocol;

/// Lets a link treat an encrypted connection as a plain socket.
class TlsProxy : public std::enable_shared_from_this<TlsProxy> {
 public:
  /// How long one direction may go on after the other has ended.
  static constexpr std::chrono::seconds close_grace{2};

  TlsProxy(const asio::any_io_executor& executor, AsyncSocketPtr remote, int local)
      : remote_(std::move(remote)),
        local_(std::make_shared<AsioSocket<Local::socket>>(executor, Local(), local)),
        timer_(executor) {}

  void start() {
    forward(*remote_, *local_, inward_);
    forward(*local_, *remote_, outward_);
  }

 private:
  using Bytes = std::array<std::byte, std::size_t{128} << 10>;

  void forward(AsyncSocket& from, AsyncSocket& to, Bytes& bytes) {
    from.read_some(asio::buffer(bytes), [self = shared_from_this(), &from, &to, &bytes](
                                            const Status& status, std::size_t count) {
      if (!status.ok()) return self->end(to);
      to.write({asio::buffer(bytes, count)}, [self, &from, &to, &bytes](const Status& written) {
        if (written.ok()) return self->forward(from, to, bytes);
        self->end(to);
      });
    });
  }

  void end(AsyncSocket& to) {
    to.end_writing();
    if (std::exchange(is_ending_, true)) {
      timer_.cancel();
      return;
    }
    timer_.expires_after(close_grace);
    timer_.async_wait([self = shared_from_this()](const IoError&) {
      self->remote_->close();
      self->local_->close();
    });
  }

  AsyncSocketPtr remote_;
  AsyncSocketPtr local_;
  asio::steady_timer timer_;
  bool is_ending_ = false;
  Bytes inward_{};
  Bytes outward_{};
};

}  // namespace

UniqueFd start_tls_proxy(const asio::any_io_executor& executor, AsyncSocketPtr remote) {
  std::array<UniqueFd, 2> ends = socket_pair();
  std::make_shared<TlsProxy>(executor, std::move(remote), ends[0].release())->start();
  return std::move(ends[1]);
}

}  // namespace troupe
