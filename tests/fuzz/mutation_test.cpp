// Every fuzz target gets its valid inputs with seeded damage. The sanitizer builds run these too.

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <future>
#include <random>

#include "actors/links/hello.hpp"
#include "actors/links/tcp_transport.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/check.hpp"
#include "tests/support/seeds.hpp"

namespace troupe::test {
namespace {

/// Swaps two "name: value" lines, which leaves a text model well-formed more often than other
/// edits do.
void swap_fields(std::string& text, std::size_t first, std::size_t second) {
  const auto line_after = [&](std::size_t position) {
    const std::size_t colon = std::min(text.find(": ", position), text.size());
    const std::size_t start = text.rfind('\n', colon) + 1;
    return std::pair(start, text.substr(start, text.find('\n', colon) - start));
  };
  const auto [early, early_line] = line_after(std::min(first, second));
  const auto [late, late_line] = line_after(std::max(first, second));
  text.replace(late, late_line.size(), early_line).replace(early, early_line.size(), late_line);
}

/// `bytes` after one random edit, or sometimes a few. Most keep the length, because a binary
/// message rarely survives the others.
std::string mutated(std::string bytes, std::mt19937& random) {
  constexpr std::array<std::uint64_t, 10> edges{
      0, 1, 7, 255, 65536, INT32_MAX, UINT32_MAX, 1ULL << 36U, INT64_MAX, UINT64_MAX};
  const auto below = [&](std::size_t limit) { return random() % limit; };
  for (auto edits = below(2) == 0 ? 1 : 1 + below(3); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = below(bytes.size());
    const std::size_t other = below(bytes.size());
    const std::string piece = bytes.substr(other, 1 + below(24));
    // Fields of a fixed size are aligned from the end, since a selector may come before them.
    const std::size_t field = bytes.size() - std::min(bytes.size(), (at / 4 * 4) + 4);
    switch (below(12)) {
      case 0: bytes.resize(at); break;
      case 1: bytes.erase(at, 1 + below(16)); break;
      case 2: bytes.insert(at, below(2) == 0 ? piece : "99999999999"); break;
      case 3: bytes.replace(at, piece.size(), piece); break;
      case 4: bytes[at] = "\0\1\x7f\xff-09"[below(7)]; break;
      case 5: bytes[field] = static_cast<char>(below(24)); break;
      case 6: swap_fields(bytes, at, other); break;
      case 7:
      case 8:
        std::memcpy(&bytes[field], &edges.at(below(edges.size())),
                    std::min<std::size_t>(8, bytes.size() - field));
        break;
      default: bytes[at] = static_cast<char>(bytes[at] ^ (1 << below(8)));
    }
  }
  return bytes;
}

TEST_CASE("each decoder accepts its seeds, and accepts or cleanly rejects their mutations") {
  for (const FuzzTarget& target : fuzz_targets()) {
    INFO("target ", std::string(target.name));
    const Corpus corpus = target.seeds();
    for (const std::string& valid : corpus) REQUIRE(run_target(target, valid).message == "");
    const auto seeds = wanted_seeds(target.mutations);
    std::size_t rejected = 0;
    for (const unsigned seed : seeds) {
      std::mt19937 random(seed);
      const Status status = run_target(target, mutated(corpus[seed % corpus.size()], random));
      CHECK_MESSAGE(!is_bug(status), "seed ", seed, ": ", status.message);
      rejected += status.ok() ? 0 : 1;
    }
    if (seeds.size() < target.mutations) continue;
    // The mutations neither miss the decoder's checks, nor all fail the first one.
    CHECK(rejected > seeds.size() / 10);
    CHECK(rejected < seeds.size() * target.max_rejected_percent / 100);
  }
}

TEST_CASE("a node answers or closes each damaged handshake, and still opens links") {
  const auto node = make_tcp_transport({.listen = Address{"127.0.0.1"}, .shares_memory = false});
  node->serve([](int socket) { close(socket); });
  int answered = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed ", seed);
    std::mt19937 random(seed);
    const LinkPtr link = node->accept(
        seed, {.arrived = [](const Packet&) {}, .budget = std::make_shared<MemoryBudget>(1 << 20)});
    const UniqueFd client = send_on_loopback(node->port(), mutated(link_session(seed), random));
    Hello answer;
    const ssize_t bytes = recv(client.get(), &answer, sizeof answer, MSG_WAITALL);
    REQUIRE((bytes == sizeof answer || bytes == 0 || (bytes < 0 && errno == ECONNRESET)));
    REQUIRE(answer.magic == Hello::expected_magic);
    answered += bytes > 0 ? 1 : 0;
  }
  CHECK(answered > 0);
  CHECK(answered < 400);

  constexpr std::uint64_t token = 0x1234'5678'9abc;
  const auto key = std::make_shared<std::promise<std::uint64_t>>();
  const LinkPtr link =
      node->accept(token, {[key](const Packet& packet) { key->set_value(packet.key); }});
  const UniqueFd client = send_on_loopback(node->port(), link_session(token));
  auto arrival = key->get_future();
  REQUIRE(arrival.wait_for(std::chrono::seconds(60)) == std::future_status::ready);
  CHECK(arrival.get() == 7);
}

}  // namespace
}  // namespace troupe::test
