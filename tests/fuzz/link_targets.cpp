// What a peer sends on a connection: the handshake, frames and packets.

#include <netinet/in.h>
#include <sys/socket.h>

#include "actors/collectives/signature.hpp"
#include "actors/links/frames.hpp"
#include "actors/links/handshake.hpp"
#include "actors/links/stream_negotiation.hpp"
#include "actors/training/state_receiver.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/check.hpp"
#include "tests/support/wire.hpp"

namespace troupe::test {
namespace {

template <class Header>
std::string bytes_of(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

std::string sample_packets() {
  const Tensor strings = Tensor::from(std::vector<std::string>{"", "some text"}, {2});
  return to_wire({1, "a header", {noise({2, 3}), ints({}), Tensor::scalar(1.0)}}) + to_wire({2}) +
         to_wire({3, "", {noise({80}), strings}});
}

std::string in_frames(std::string_view stream) {
  std::string frames = bytes_of(FrameHeader{.credit = 100});
  while (!stream.empty()) {
    const std::string_view part = stream.substr(0, 96);
    frames.append(bytes_of(FrameHeader{static_cast<std::uint32_t>(part.size())})).append(part);
    stream.remove_prefix(part.size());
  }
  return frames;
}

/// Yields its bytes in reads of one size.
class CannedStream final : public ByteStream {
 public:
  CannedStream(std::string_view bytes, std::size_t read_size)
      : ByteStream({}), rest_(bytes), read_size_(read_size) {}

  std::size_t read(std::span<std::byte> destination) override {
    const std::size_t count = rest_.copy(reinterpret_cast<char*>(destination.data()),
                                         std::min(read_size_, destination.size()));
    rest_.remove_prefix(count);
    return count;
  }
  std::size_t write(std::span<const iovec> /*segments*/) override { return 0; }
  std::optional<std::uint32_t> prepare_to_sleep(bool /*wants_room*/) override { return {}; }

 private:
  std::string_view rest_;
  std::size_t read_size_;
};

std::vector<Packet> read_frames(std::string_view bytes, MemoryBudget::Ptr budget,
                                std::size_t read_size) {
  std::vector<Packet> packets;
  FrameReader reader(std::move(budget), Buffer::allocate,
                     [&](Packet packet, std::size_t) { packets.push_back(std::move(packet)); });
  CannedStream stream(bytes, read_size);
  while (reader.read(stream).has_input) {
  }
  return packets;
}

/// `Read` must reject the input as damaged, or yield packets that can be sent again. The selector
/// is the size of each read.
template <auto Read>
void decode_packets(std::string_view input) {
  const std::size_t read_size = 1 + take_selector(input);
  const auto budget = std::make_shared<MemoryBudget>(std::size_t{1} << 20);
  std::vector<Packet> packets;
  const Status status = catch_status([&] { packets = Read(input, budget, read_size); });
  ensure(status.ok() || status.code == Code::data_loss || status.code == Code::resource_exhausted,
         status.message);
  for (const Packet& packet : std::exchange(packets, {})) {
    const std::string again = to_wire(packet);
    ensure(again.size() <= input.size(), "a packet is larger than its input");
    ensure(to_wire(read_packets(again).at(0)) == again, "a packet changes when it is sent again");
  }
  ensure(budget->used() == 0, "a tensor has outlived its packet");
  if (!status.ok()) throw Error(status);
}

Corpus with_read_sizes(const std::string& bytes) {
  return {'\0' + bytes, '\4' + bytes, '\x40' + bytes, '\xff' + bytes};
}

/// A model actor's message arrives from caf::io as one whole packet.
void decode_whole_packet(std::string_view input) {
  const std::string again = packet_to_bytes(packet_from_bytes(input));
  ensure(packet_to_bytes(packet_from_bytes(again)) == again,
         "a packet changes when it is sent again");
}

Corpus sample_whole_packets() {
  Corpus corpus;
  for (const Packet& packet : read_packets(sample_packets()))
    corpus.push_back(packet_to_bytes(packet));
  return corpus;
}

/// Plays the server's side of a link's handshake, on this thread. It never shares memory, because
/// the input would then name the Unix socket to connect to.
void decode_handshake(std::string_view input) {
  asio::io_context io;
  Tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), 0});
  // More than this might not fit the socket's buffer before the server reads.
  const UniqueFd client = send_on_loopback(acceptor.local_endpoint().port(), input.substr(0, 4096));
  Status outcome{Code::internal, "the handshake never ended"};
  const auto done = [&](const Status& status, const Hello& theirs, const AsyncSocketPtr& socket) {
    if (!status.ok()) {
      outcome = status;
    } else if (theirs.magic != Hello::expected_magic || theirs.version != protocol_version) {
      outcome.message = "another protocol was accepted";
    } else {
      negotiate_as_server(socket, false, [&](const Status& end, ByteStreamPtr) { outcome = end; });
    }
  };
  Tcp::socket accepted = acceptor.accept();
  // Closing then leaves no TIME_WAIT behind, of which a long search would run out.
  accepted.set_option(asio::socket_base::linger(true, 0));
  std::make_shared<Handshake>(io, PeerTrust{.admits_other_users = true}, done)
      ->start_as_server(std::move(accepted), [](const Hello&) { return Hello::Kind::accepted; });
  io.run();
  if (!outcome.ok()) throw Error(outcome);
}

void decode_signature(std::string_view input) {
  require(describe_signature(input) != describe_signature(""), "it is no signature");
}

Corpus sample_signatures() {
  const TensorType type{DType::float32, {300, 2}};
  return {encode_signature({.type = type}), encode_signature({.kind = Collective::Kind::barrier}),
          encode_signature({.kind = Collective::Kind::broadcast, .type = type, .peer = 3})};
}

struct DiscardingLink final : Link {
  void send(Packet /*packet*/) override {}
};

/// All packets are decoded as a training job's, and those of a transfer are put together.
void decode_job_messages(std::string_view input) {
  const auto budget = std::make_shared<MemoryBudget>(std::size_t{1} << 20);
  StateReceiver receiver(std::make_shared<DiscardingLink>(), budget);
  for (const Packet& packet : read_packets(input, budget)) {
    const job::Message message = job::from_packet(packet);
    const std::string again = to_wire(job::to_packet(message));
    ensure(to_wire(job::to_packet(job::from_packet(read_packets(again).at(0)))) == again,
           "a message changes when it is sent again");
    if (message.index() >= job::Message(job::Piece{}).index()) receiver.receive(packet);
  }
}

Corpus sample_job_messages() {
  const auto joined = [](const std::vector<job::Message>& messages) {
    std::string bytes;
    for (const job::Message& message : messages) bytes += to_wire(job::to_packet(message));
    return bytes;
  };
  const job::Piece half{{2, 3}, {{"w", noise({3})}}};
  return {joined({job::Load{"CPU:0", {"train", {"x"}, {"loss"}}, {}, {"w"}},
                  job::Permit{.step = 1, .tensors = {{"x", noise({2})}}},
                  job::Failed{{Code::aborted, "why"}}, job::StepDone{{1, 2, 3}, 0, 1, 4}}),
          joined({half, half, job::SnapshotEnd{{1, 2, 3}}, job::Replay{}, job::End{}})};
}

}  // namespace

std::string link_session(std::uint64_t token) {
  const std::uint64_t no_shared_memory = 0;
  return bytes_of(Hello{.kind = Hello::Kind::for_link, .token = token}) +
         bytes_of(no_shared_memory) + in_frames(to_wire({7, "header", {noise({2})}}));
}

UniqueFd send_on_loopback(std::uint16_t port, std::string_view bytes) {
  UniqueFd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  ensure(connect(client.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0,
         "cannot connect on loopback");
  const timeval limit{.tv_sec = 60};
  setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  send(client.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  shutdown(client.get(), SHUT_WR);
  return client;
}

std::vector<FuzzTarget> link_targets() {
  return {
      {"packets", decode_packets<read_packets>, [] { return with_read_sizes(sample_packets()); },
       20'000},
      {"frames", decode_packets<read_frames>,
       [] { return with_read_sizes(in_frames(sample_packets())); }, 20'000},
      {"whole_packet", decode_whole_packet, sample_whole_packets, 5000},
      {"job_messages", decode_job_messages, sample_job_messages, 3000},
      {"handshake", decode_handshake, [] { return Corpus{link_session(1).substr(0, 48)}; }, 400},
      {"collective_signature", decode_signature, sample_signatures, 1000}};
}

}  // namespace troupe::test
