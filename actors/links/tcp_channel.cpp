#include "actors/links/tcp_channel.hpp"

#include <bit>
#include <boost/asio/connect.hpp>

#include "messages/fail.hpp"

namespace troupe {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Asio's default cuts a transfer into system calls of 64 KiB.
std::size_t in_large_pieces(const IoError& error, std::size_t /*transferred*/) {
  return error ? 0 : std::size_t{1} << 20;
}

}  // namespace

TcpChannel::TcpChannel(asio::io_context& io, Link::Events events)
    : events_(std::move(events)), socket_(io), resolver_(io), timer_(io) {}

template <class Next>
auto TcpChannel::then(Next next) {
  return [self = shared_from_this(), next](const IoError& error, const auto& result) -> void {
    if (self->is_closed_) return;
    if (error) {
      self->lose({Code::unavailable,
                  error == asio::error::eof ? "the connection was closed" : error.message()});
    } else if (Status status = attempt([&] { next(result); }); !status.ok()) {
      self->lose(std::move(status));
    }
  };
}

void TcpChannel::await_peer() {
  timer_.expires_after(max_wait_for_peer);
  timer_.async_wait([self = shared_from_this()](const IoError& cancelled) {
    if (cancelled || self->is_open_) return;
    self->lose(
        {Code::unavailable, fmt::format("no connection within {} s", max_wait_for_peer.count())});
  });
}

void TcpChannel::adopt(Tcp::socket socket) {
  if (is_closed_) return;
  socket_ = std::move(socket);
  open();
}

void TcpChannel::dial(const Address& address, std::uint64_t token) {
  token_ = token;
  const auto introduce = [this](const Tcp::endpoint&) {
    asio::async_write(socket_, asio::buffer(&token_, sizeof token_),
                      then([this](std::size_t) { open(); }));
  };
  resolver_.async_resolve(address.host, std::to_string(address.port),
                          then([this, introduce](const Tcp::resolver::results_type& endpoints) {
                            asio::async_connect(socket_, endpoints, then(introduce));
                          }));
}

void TcpChannel::open() {
  is_open_ = true;
  timer_.cancel();
  IoError error;
  if (socket_.set_option(Tcp::no_delay(true), error)) {
    return lose({Code::unavailable, error.message()});
  }
  if (!unsent_.empty()) write_next();
  read_length();
}

void TcpChannel::close() {
  is_closed_ = true;
  events_ = {};
  timer_.cancel();
  resolver_.cancel();
  socket_ = Tcp::socket(socket_.get_executor());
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
  unsent_.push_back({header.size(), std::move(header), std::move(parcel.tensors)});
  if (is_open_ && unsent_.size() == 1) write_next();
}

void TcpChannel::write_next() {
  const Outgoing& next = unsent_.front();
  std::vector<asio::const_buffer> buffers{
      asio::buffer(&next.header_bytes, sizeof next.header_bytes), asio::buffer(next.header)};
  for (const Tensor& tensor : next.tensors) {
    if (tensor.dtype() != DType::string) buffers.emplace_back(tensor.data(), tensor.byte_size());
  }
  asio::async_write(socket_, buffers, in_large_pieces, then([this](std::size_t) {
                      unsent_.pop_front();
                      if (!unsent_.empty()) write_next();
                    }));
}

void TcpChannel::read_length() {
  asio::async_read(socket_, asio::buffer(&header_bytes_, sizeof header_bytes_),
                   then([this](std::size_t) { read_header(); }));
}

void TcpChannel::read_header() {
  if (header_bytes_ > max_header_bytes) {
    fail(Code::resource_exhausted, "a parcel's header of {} bytes is too long", header_bytes_);
  }
  header_.resize(header_bytes_);
  asio::async_read(socket_, asio::buffer(header_), in_large_pieces,
                   then([this](std::size_t) { read_tensors(); }));
}

void TcpChannel::read_tensors() {
  incoming_ = decode_header(std::exchange(header_, {}), max_tensor_bytes);
  std::vector<asio::mutable_buffer> buffers;
  for (const auto bytes : incoming_.unwritten) buffers.emplace_back(bytes.data(), bytes.size());
  asio::async_read(socket_, buffers, in_large_pieces, then([this](std::size_t) {
                     events_.arrived(std::exchange(incoming_, {}).parcel);
                     read_length();
                   }));
}

}  // namespace troupe
