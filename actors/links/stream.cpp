#include "actors/links/stream.hpp"

#include <boost/asio/ssl/error.hpp>

namespace troupe {

Status to_status(const IoError& error) {
  if (!error) return {};
  const bool is_end = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
  return {Code::unavailable, is_end ? "the connection was closed" : error.message()};
}

StreamPtr plain_stream(Tcp::socket socket) {
  return std::make_shared<SocketStream<Tcp::socket>>(std::move(socket));
}

}  // namespace troupe
