#pragma once

#include "messages/protocols/rendezvous.hpp"

// How a value travels to the rendezvous of another task.
namespace troupe {

Packet encode_remote_send(const Send& send);
/// Throws if the packet is malformed.
RemoteSend decode_remote_send(Packet packet);

}  // namespace troupe
