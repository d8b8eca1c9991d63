#pragma once

#include "actors/links/link.hpp"
#include "messages/protocols/job_messages.hpp"

namespace troupe::job {

Packet to_packet(Message message);
/// Throws DataLoss if the packet is malformed, and its `drop_status` if it has one.
Message from_packet(Packet packet);

inline void send_on(Link& link, Message message) {
  link.send(to_packet(std::move(message)));
}

/// For the handler of a message that has no business on its link.
[[noreturn]] void refuse_unexpected();

std::size_t bytes_in(const TensorsByName& tensors);

}  // namespace troupe::job
