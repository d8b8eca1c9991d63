#pragma once

#include <functional>

#include "actors/links/async_socket.hpp"
#include "actors/links/byte_stream.hpp"

// How a link's two ends choose their byte stream, once they have a connection. The client names a
// Unix socket that it listens on. If the server can reach that, and both belong to one user, it
// passes shared memory through it and says so. Otherwise they keep the connection. Only the I/O
// thread does this.
namespace troupe {

/// The stream is null after a failure.
using StreamChosen = std::function<void(const Status&, ByteStreamPtr)>;

void negotiate_as_client(const AsyncSocketPtr& connection, bool shares_memory, StreamChosen done);
void negotiate_as_server(const AsyncSocketPtr& connection, bool shares_memory, StreamChosen done);

}  // namespace troupe
