#include "actors/links/tcp_channel.hpp"

#include "messages/fail.hpp"

namespace troupe {

TcpChannel::TcpChannel(asio::io_context& io, Link::Events events)
    : events_(std::move(events)), timer_(io) {}

Stream::Done TcpChannel::then(void (TcpChannel::*next)()) {
  return [self = shared_from_this(), next](const Status& status) {
    if (self->is_closed_) return;
    Status ended = status.ok() ? attempt([&] { (*self.*next)(); }) : status;
    if (!ended.ok()) self->lose(std::move(ended));
  };
}

void TcpChannel::await_peer() {
  timer_.expires_after(max_wait_for_peer);
  timer_.async_wait([self = shared_from_this()](const IoError& cancelled) {
    if (cancelled || self->stream_) return;
    self->lose(
        {Code::unavailable, fmt::format("no connection within {} s", max_wait_for_peer.count())});
  });
}

void TcpChannel::open(StreamPtr stream) {
  if (is_closed_) return;
  stream_ = std::move(stream);
  timer_.cancel();
  if (!unsent_.empty()) write_next();
  read_length();
}

void TcpChannel::close() {
  is_closed_ = true;
  events_ = {};
  timer_.cancel();
  if (stream_) stream_->close();
}

void TcpChannel::lose(Status reason) {
  if (is_closed_) return;
  const auto lost = std::move(events_.lost);
  close();
  lost(std::move(reason));
}

void TcpChannel::send(Parcel parcel) {
  if (is_closed_) return;
  if (unsent_.size() == max_unsent_parcels) {
    return lose({Code::resource_exhausted,
                 fmt::format("the peer has left {} parcels unread", max_unsent_parcels)});
  }
  std::string header = encode_header(parcel);
  unsent_.push_back({header.size(), std::move(header), std::move(parcel)});
  if (stream_ && unsent_.size() == 1) write_next();
}

void TcpChannel::write_next() {
  const Outgoing& next = unsent_.front();
  std::vector<asio::const_buffer> buffers{
      asio::buffer(&next.header_bytes, sizeof next.header_bytes), asio::buffer(next.header)};
  for (const Tensor& tensor : next.parcel.tensors) {
    if (tensor.dtype() != DType::string) buffers.emplace_back(tensor.data(), tensor.byte_size());
  }
  stream_->write(buffers, then(&TcpChannel::end_write));
}

void TcpChannel::end_write() {
  unsent_.pop_front();
  if (!unsent_.empty()) write_next();
}

void TcpChannel::read_length() {
  stream_->read({asio::buffer(&header_bytes_, sizeof header_bytes_)},
                then(&TcpChannel::read_header));
}

void TcpChannel::read_header() {
  if (header_bytes_ > max_header_bytes) {
    fail(Code::resource_exhausted, "a parcel's header of {} bytes is too long", header_bytes_);
  }
  header_.resize(header_bytes_);
  stream_->read({asio::buffer(header_)}, then(&TcpChannel::read_tensors));
}

void TcpChannel::read_tensors() {
  incoming_ = decode_header(std::exchange(header_, {}), max_tensor_bytes);
  std::vector<asio::mutable_buffer> buffers;
  for (const auto bytes : incoming_.unwritten) buffers.emplace_back(bytes.data(), bytes.size());
  stream_->read(buffers, then(&TcpChannel::deliver));
}

void TcpChannel::deliver() {
  events_.arrived(std::exchange(incoming_, {}).parcel);
  read_length();
}

}  // namespace troupe
