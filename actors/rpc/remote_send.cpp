#include "actors/rpc/remote_send.hpp"

#include "actors/rpc/packet_batch.hpp"
#include "troupe_rpc.pb.h"

namespace troupe {

Packet encode_remote_send(const Send& send) {
  schema::RemoteSend header;
  header.set_rendezvous(send.rendezvous);
  header.set_key(send.key);
  return {static_cast<std::uint64_t>(PacketKind::remote_send),
          header.SerializeAsString(),
          {send.value}};
}

RemoteSend decode_remote_send(Packet packet) {
  schema::RemoteSend header;
  parse_message(packet.header, header, "a sent value");
  require(packet.tensors.size() == 1 || !packet.drop_status.ok(), "a send has {} values",
          packet.tensors.size());
  packet.tensors.resize(1);
  return {header.rendezvous(), header.key(), std::move(packet.tensors[0]),
          std::move(packet.drop_status)};
}

}  // namespace troupe
