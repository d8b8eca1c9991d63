#include "actors/links/stream.hpp"
//
#include <boost/asio/local/stream_protocol.hpp>

namespace troupe {
namespace {

using Local = asio::local::stream_protocol;

/// Lets a link treat an encrypted connection as a plain socket.
class Tunnel : public std::enable_shared_from_this<Tunnel> {
 public:
  /// How long one direction may go on after the other has ended.
  static constexpr std::chrono::seconds last_words{2};

  Tunnel(const asio::any_io_executor& executor, StreamPtr far, int near)
      : far_(std::move(far)),
        near_(std::make_shared<SocketStream<Local::socket>>(executor, Local(), near)),
        timer_(executor) {}

  void start() {
    carry(*far_, *near_, inward_);
    carry(*near_, *far_, outward_);
  }

 private:
  using Bytes = std::array<std::byte, std::size_t{128} << 10>;

  void carry(Stream& from, Stream& to, Bytes& bytes) {
    from.read_some(asio::buffer(bytes), [self = shared_from_this(), &from, &to, &bytes](
                                            const Status& status, std::size_t count) {
      if (!status.ok()) return self->end(to);
      to.write({asio::buffer(bytes, count)}, [self, &from, &to, &bytes](const Status& written) {
        if (written.ok()) return self->carry(from, to, bytes);
        self->end(to);
      });
    });
  }

  void end(Stream& to) {
    to.end_writing();
    if (std::exchange(is_ending_, true)) {
      timer_.cancel();
      return;
    }
    timer_.expires_after(last_words);
    timer_.async_wait([self = shared_from_this()](const IoError&) {
      self->far_->close();
      self->near_->close();
    });
  }

  StreamPtr far_;
  StreamPtr near_;
  asio::steady_timer timer_;
  bool is_ending_ = false;
  Bytes inward_{};
  Bytes outward_{};
};

}  // namespace

Descriptor dig_tunnel(const asio::any_io_executor& executor, StreamPtr far) {
  std::array<Descriptor, 2> ends = socket_pair();
  std::make_shared<Tunnel>(executor, std::move(far), ends[0].release())->start();
  return std::move(ends[1]);
}

}  // namespace troupe
