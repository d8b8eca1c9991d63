#include "actors/links/basp_proxy.hpp"

#include <boost/asio/local/stream_protocol.hpp>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// The header of CAF 0.17's BASP: a type, two bytes of padding, flags, the payload's length as 32
// big-endian bits, and three numbers of 64 bits.
constexpr std::size_t header_bytes = 32;
constexpr unsigned char routed_message = 3;
constexpr unsigned char heartbeat_message = 6;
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
  return frame[0] != heartbeat_message && frame[0] != routed_message && !is_named;
}

}  // namespace

BaspProxy::BaspProxy(asio::io_context& io, AsyncSocketPtr peer,
                     std::chrono::nanoseconds peer_timeout, Ended ended)
    : io_(&io),
      peer_(std::move(peer)),
      peer_timeout_(peer_timeout),
      ended_(std::move(ended)),
      timer_(io) {}

int BaspProxy::start() {
  std::array<UniqueFd, 2> ends = socket_pair();
  using Local = asio::local::stream_protocol;
  local_ = std::make_shared<AsioSocket<Local::socket>>(*io_, Local(), ends[0].release());
  forward_to_caf();
  forward_to_peer();
  heartbeat();
  return ends[1].release();
}

AsyncSocket::Done BaspProxy::then(std::function<void()> next) {
  return [self = shared_from_this(), next = std::move(next)](const Status& status) {
    if (!self->ended_) return;
    if (!status.ok()) return self->end({});
    if (const Status failure = catch_status(next); !failure.ok()) self->end(failure);
  };
}

void BaspProxy::read_frame(AsyncSocket& from, Frame& frame, const std::function<void()>& next) {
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

void BaspProxy::forward_to_caf() {
  read_frame(*peer_, inward_, [this] {
    silent_heartbeats_ = 0;
    if (!is_for_caf(inward_)) return forward_to_caf();
    local_->write({asio::buffer(inward_)}, then([this] { forward_to_caf(); }));
  });
}

void BaspProxy::forward_to_peer() {
  read_frame(*local_, outward_,
             [this] { send(std::exchange(outward_, {}), [this] { forward_to_peer(); }); });
}

void BaspProxy::send(Frame frame, std::function<void()> next) {
  unsent_.emplace_back(std::move(frame), std::move(next));
  if (unsent_.size() == 1) write_next();
}

void BaspProxy::write_next() {
  peer_->write({asio::buffer(unsent_.front().first)}, then([this] {
                 const auto next = std::move(unsent_.front().second);
                 unsent_.pop_front();
                 if (!unsent_.empty()) write_next();
                 next();
               }));
}

void BaspProxy::heartbeat() {
  if (silent_heartbeats_++ * heartbeat_interval > peer_timeout_) {
    return end(
        {Code::unavailable, fmt::format("it has been silent for {:g} s",
                                        std::chrono::duration<double>(peer_timeout_).count())});
  }
  if (unsent_.empty()) {
    Frame frame(header_bytes);
    frame[0] = heartbeat_message;
    send(std::move(frame), [] {});
  }
  timer_.expires_after(heartbeat_interval);
  timer_.async_wait([next = then([this] { heartbeat(); })](const IoError&) { next({}); });
}

void BaspProxy::end(const Status& reason) {
  std::exchange(ended_, {})(reason);
  timer_.cancel();
  peer_->close();
  local_->close();
}

}  // namespace troupe
