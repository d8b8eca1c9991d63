#include "actors/training/job_codec.hpp"

#include "messages/support/fail.hpp"
//
#include <caf/binary_deserializer.hpp>
#include <caf/binary_serializer.hpp>

// A packet's key is the index of its message's type. Its header has the message's fields, and then
// the names of its tensors.
namespace troupe::job {
namespace {

template <class Alternative>
Message decode_as(std::string_view header, std::span<Tensor> tensors) {
  Alternative message;
  std::vector<std::string> names;
  caf::binary_deserializer source(nullptr, header.data(), header.size());
  if (source(message, names) || names.size() != tensors.size()) {
    fail(Code::data_loss, "a message of the training job is malformed");
  }
  if constexpr (requires { message.tensors; }) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      message.tensors[std::move(names[i])] = std::move(tensors[i]);
    }
  }
  return message;
}

template <class... Alternatives>
constexpr auto decoders_of(const std::variant<Alternatives...>* /*message*/) {
  return std::array{&decode_as<Alternatives>...};
}

}  // namespace

Packet to_packet(Message message) {
  Packet packet{message.index()};
  std::visit(
      [&](auto& alternative) {
        std::vector<std::string> names;
        if constexpr (requires { alternative.tensors; }) {
          for (auto& [name, tensor] : alternative.tensors) {
            names.push_back(name);
            packet.tensors.push_back(std::move(tensor));
          }
        }
        std::vector<char> bytes;
        caf::binary_serializer sink(nullptr, bytes);
        require(!sink(alternative, names), "a message of the training job is too large");
        packet.header.assign(bytes.begin(), bytes.end());
      },
      message);
  return packet;
}

Message from_packet(Packet packet) {
  if (!packet.drop_status.ok()) throw Error(packet.drop_status);
  constexpr auto decoders = decoders_of(static_cast<Message*>(nullptr));
  if (packet.key >= decoders.size()) refuse_unexpected();
  return decoders.at(packet.key)(packet.header, packet.tensors);
}

void refuse_unexpected() {
  fail(Code::data_loss, "it has sent a message that was not expected");
}

std::size_t bytes_in(const TensorsByName& tensors) {
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.byte_size();
  return bytes;
}

}  // namespace troupe::job
