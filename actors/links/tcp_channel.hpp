#pragma once

#include <chrono>
#include <deque>
#include <memory>

#include "actors/links/asio.hpp"
#include "actors/links/link.hpp"
#include "messages/wire_codec.hpp"

namespace troupe {

/// The state of one TCP link. Only the I/O thread uses it.
///
/// The dialling end starts with the token. After that, a parcel is the length of its header, the
/// header, and the bytes of its tensors. Numbers are 64 bits, little-endian.
class TcpChannel : public std::enable_shared_from_this<TcpChannel> {
 public:
  static constexpr std::chrono::seconds max_wait_for_peer{20};
  static constexpr std::size_t max_unsent_parcels = 4096;
  static constexpr std::size_t max_header_bytes = std::size_t{1} << 31;
  static constexpr std::size_t max_tensor_bytes = std::size_t{1} << 36;

  TcpChannel(asio::io_context& io, Link::Events events);

  /// Starts the wait for the other end, which `adopt` or `dial` ends.
  void await_peer();
  void adopt(Tcp::socket socket);
  void dial(const Address& address, std::uint64_t token);

  void send(Parcel parcel);
  void close();

 private:
  struct Outgoing {
    std::uint64_t header_bytes;
    std::string header;
    std::vector<Tensor> tensors;
  };

  /// A completion handler that calls `next` on success, and loses the link on failure.
  template <class Next>
  auto then(Next next);

  void open();
  void lose(Status reason);
  void write_next();
  void read_length();
  void read_header();
  void read_tensors();

  Link::Events events_;
  Tcp::socket socket_;
  Tcp::resolver resolver_;
  asio::steady_timer timer_;
  bool is_open_ = false;
  bool is_closed_ = false;
  std::uint64_t token_ = 0;
  std::deque<Outgoing> unsent_;
  std::uint64_t header_bytes_ = 0;
  std::string header_;
  IncomingParcel incoming_;
};

}  // namespace troupe
