#include <netinet/in.h>
#include <sys/socket.h>

#include <future>
#include <random>

#include "actors/links/frames.hpp"
#include "actors/links/hello.hpp"
#include "actors/links/tcp_transport.hpp"
#include "tests/support/check.hpp"
#include "tests/support/wire.hpp"

// Each decoder gets valid bytes with seeded damage. The sanitizer builds run these too.
namespace troupe::test {
namespace {

constexpr std::size_t memory_limit = std::size_t{1} << 20;

std::string damaged(std::string bytes, std::mt19937_64& random) {
  constexpr std::array<std::uint64_t, 10> edges{
      0, 1, 7, 255, 65536, INT32_MAX, UINT32_MAX, 1ULL << 36U, INT64_MAX, UINT64_MAX};
  for (auto edits = 1 + (random() % 3); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = random() % bytes.size();
    const std::size_t kind = at / 4 * 4;
    switch (random() % 6) {
      case 0: bytes.erase(at, random() % 16); break;
      case 1: bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 32)); break;
      case 2: bytes[at] = static_cast<char>(random()); break;
      case 3: bytes[kind] = static_cast<char>(random() % 24); break;
      default:
        std::memcpy(&bytes[kind], &edges.at(random() % edges.size()),
                    std::min<std::size_t>(8, bytes.size() - kind));
    }
  }
  return bytes;
}

std::string sample_packets() {
  const Tensor strings = Tensor::from(std::vector<std::string>{"", "some text"}, {2});
  return to_wire({1, "a note..", {noise({2, 3}), ints({}), Tensor::scalar(1.0)}}) + to_wire({2}) +
         to_wire({3, "", {noise({80}), strings}});
}

template <class Header>
std::string bytes_of(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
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

/// Gives out its bytes in pieces of one size.
class Recording final : public ByteStream {
 public:
  Recording(std::string_view bytes, std::size_t piece)
      : ByteStream({}), rest_(bytes), piece_(piece) {}

  std::size_t read(std::span<std::byte> room) override {
    const std::size_t count =
        rest_.copy(reinterpret_cast<char*>(room.data()), std::min(piece_, room.size()));
    rest_.remove_prefix(count);
    return count;
  }
  std::size_t write(std::span<const iovec> /*pieces*/) override { return 0; }
  std::optional<std::uint32_t> prepare_to_sleep(bool /*wants_room*/) override { return {}; }

 private:
  std::string_view rest_;
  std::size_t piece_;
};

/// `decode` must refuse its bytes as damaged, or make packets of them that can be sent again.
void fuzz(const std::string& valid,
          const std::function<std::vector<Packet>(std::string_view, MemoryBudget::Ptr,
                                                  std::size_t)>& decode) {
  REQUIRE(decode(valid, nullptr, 5).size() == 3);
  constexpr int rounds = 20'000;
  int refused = 0;
  for (int seed = 0; seed < rounds; ++seed) {
    INFO("seed ", seed);
    std::mt19937_64 random(seed);
    const std::string bytes = damaged(valid, random);
    const auto budget = std::make_shared<MemoryBudget>(memory_limit);
    std::vector<Packet> packets;
    const Status status = attempt([&] { packets = decode(bytes, budget, 1 + (random() % 200)); });
    REQUIRE(
        (status.ok() || status.code == Code::data_loss || status.code == Code::resource_exhausted));
    refused += status.ok() ? 0 : 1;
    for (const Packet& packet : std::exchange(packets, {})) {
      const std::string again = to_wire(packet);
      REQUIRE(again.size() <= bytes.size());
      REQUIRE(to_wire(read_packets(again).at(0)) == again);
    }
    REQUIRE(budget->used() == 0);
  }
  CHECK(refused > rounds / 10);
  CHECK(refused < rounds * 9 / 10);
}

TEST_CASE("fuzz: the packet decoder") {
  fuzz(sample_packets(), read_packets);
}

TEST_CASE("fuzz: the frame decoder") {
  fuzz(in_frames(sample_packets()),
       [](std::string_view bytes, MemoryBudget::Ptr budget, std::size_t piece) {
         std::vector<Packet> packets;
         FrameReader reader(std::move(budget), Buffer::allocate, [&](Packet packet, std::size_t) {
           packets.push_back(std::move(packet));
         });
         Recording stream(bytes, piece);
         while (reader.read(stream).has_input) {
         }
         return packets;
       });
}

Descriptor say_to(std::uint16_t port, const std::string& bytes) {
  Descriptor client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  REQUIRE(connect(client.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  const timeval limit{.tv_sec = 60};
  setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  send(client.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  shutdown(client.get(), SHUT_WR);
  return client;
}

TEST_CASE("fuzz: a node answers or closes each handshake, and still opens links") {
  const auto node = make_tcp_transport({.listen = Address{"127.0.0.1"}, .shares_memory = false});
  node->serve([](int socket) { close(socket); });
  const auto session = [](std::uint64_t token) {
    const std::uint64_t no_shared_memory = 0;
    return bytes_of(Hello{.kind = Hello::Kind::for_link, .token = token}) +
           bytes_of(no_shared_memory) + in_frames(to_wire({7, "note", {noise({2})}}));
  };
  int welcomed = 0;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    INFO("seed ", seed);
    std::mt19937_64 random(seed);
    const LinkPtr link = node->accept(
        seed,
        {.arrived = [](const Packet&) {}, .budget = std::make_shared<MemoryBudget>(memory_limit)});
    const Descriptor client = say_to(node->port(), damaged(session(seed), random));
    Hello answer;
    const ssize_t bytes = recv(client.get(), &answer, sizeof answer, MSG_WAITALL);
    REQUIRE((bytes == sizeof answer || bytes == 0 || (bytes < 0 && errno == ECONNRESET)));
    REQUIRE(answer.magic == Hello::expected_magic);
    welcomed += bytes > 0 ? 1 : 0;
  }
  CHECK(welcomed > 0);
  CHECK(welcomed < 400);

  constexpr std::uint64_t token = 0x1234'5678'9abc;
  const auto key = std::make_shared<std::promise<std::uint64_t>>();
  const LinkPtr link =
      node->accept(token, {[key](const Packet& packet) { key->set_value(packet.key); }});
  const Descriptor client = say_to(node->port(), session(token));
  auto arrival = key->get_future();
  REQUIRE(arrival.wait_for(std::chrono::seconds(60)) == std::future_status::ready);
  CHECK(arrival.get() == 7);
}

}  // namespace
}  // namespace troupe::test
