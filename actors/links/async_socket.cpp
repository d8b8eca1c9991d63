#include "actors/links/async_socket.hpp"

#include <sys/socket.h>

#include <boost/asio/ssl/error.hpp>

namespace troupe {

Status to_status(const IoError& error) {
  if (!error) return {};
  const bool is_end = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
  if (error == asio::error::no_descriptors || error == asio::error::no_buffer_space) {
    return {Code::resource_exhausted, error.message()};
  }
  return {Code::unavailable, is_end ? "the connection was closed" : error.message()};
}

std::array<UniqueFd, 2> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_with_errno("make a socket");
  }
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

AsyncSocketPtr plain_socket(Tcp::socket socket) {
  return std::make_shared<AsioSocket<Tcp::socket>>(std::move(socket));
}

}  // namespace troupe
