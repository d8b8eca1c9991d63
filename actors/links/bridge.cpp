#include "actors/links/bridge.hpp"

#include <boost/asio/local/stream_protocol.hpp>

#include "messages/fail.hpp"

namespace troupe {
namespace {

// The header of CAF 0.17's BASP: a type, two bytes of padding, flags, the payload's length as 32
// big-endian bits, and three numbers of 64 bits.
constexpr std::size_t header_bytes = 32;
constexpr unsigned char routed_message = 3;
constexpr unsigned char heartbeat = 6;
constexpr unsigned char direct_message = 2;
constexpr unsigned char named_receiver_flag = 1;

std::size_t payload_bytes(const std::vector<unsigned char>& header) {
  std::size_t bytes = 0;
  for (std::size_t i = 4; i < 8; ++i) bytes = (bytes << 8U) | header[i];
  return bytes;
}

/// Troupe's actors reach each other by id, and never through a third node.
bool is_for_caf(const std::vector<unsigned char>& frame) {
  const bool is_named = frame[0] == direct_message && (frame[3] & named_receiver_flag) != 0;
  return frame[0] != heartbeat && frame[0] != routed_message && !is_named;
}

}  // namespace

Bridge::Bridge(asio::io_context& io, StreamPtr peer, std::chrono::nanoseconds peer_timeout,
               Ended ended)
    : io_(&io),
      peer_(std::move(peer)),
      peer_timeout_(peer_timeout),
      ended_(std::move(ended)),
      timer_(io) {}

int Bridge::start() {
  std::array<Descriptor, 2> ends = socket_pair();
  using Local = asio::local::stream_protocol;
  local_ = std::make_shared<SocketStream<Local::socket>>(*io_, Local(), ends[0].release());
  carry_inwards();
  carry_outwards();
  beat();
  return ends[1].release();
}

Stream::Done Bridge::then(std::function<void()> next) {
  return [self = shared_from_this(), next = std::move(next)](const Status& status) {
    if (!self->ended_) return;
    if (!status.ok()) return self->end({});
    if (const Status failure = attempt(next); !failure.ok()) self->end(failure);
  };
}

void Bridge::read_frame(Stream& from, Frame& frame, const std::function<void()>& next) {
  frame.resize(header_bytes);
  from.read({asio::buffer(frame)}, then([this, &from, &frame, next] {
              const std::size_t bytes = payload_bytes(frame);
              if (bytes > max_frame_bytes) {
                fail(Code::resource_exhausted, "a message of {} bytes is too long", bytes);
              }
              frame.resize(header_bytes + bytes);
              from.read({asio::buffer(frame) + header_bytes}, then(next));
            }));
}

void Bridge::carry_inwards() {
  read_frame(*peer_, inward_, [this] {
    silent_beats_ = 0;
    if (!is_for_caf(inward_)) return carry_inwards();
    local_->write({asio::buffer(inward_)}, then([this] { carry_inwards(); }));
  });
}

void Bridge::carry_outwards() {
  read_frame(*local_, outward_,
             [this] { send(std::exchange(outward_, {}), [this] { carry_outwards(); }); });
}

void Bridge::send(Frame frame, std::function<void()> next) {
  unsent_.emplace_back(std::move(frame), std::move(next));
  if (unsent_.size() == 1) write_next();
}

void Bridge::write_next() {
  peer_->write({asio::buffer(unsent_.front().first)}, then([this] {
                 const auto next = std::move(unsent_.front().second);
                 unsent_.pop_front();
                 if (!unsent_.empty()) write_next();
                 next();
               }));
}

void Bridge::beat() {
  if (silent_beats_++ * heartbeat_interval > peer_timeout_) {
    return end(
        {Code::unavailable, fmt::format("it has been silent for {:g} s",
                                        std::chrono::duration<double>(peer_timeout_).count())});
  }
  if (unsent_.empty()) {
    Frame frame(header_bytes);
    frame[0] = heartbeat;
    send(std::move(frame), [] {});
  }
  timer_.expires_after(heartbeat_interval);
  timer_.async_wait([next = then([this] { beat(); })](const IoError&) { next({}); });
}

void Bridge::end(const Status& reason) {
  std::exchange(ended_, {})(reason);
  timer_.cancel();
  peer_->close();
  local_->close();
}

}  // namespace troupe
