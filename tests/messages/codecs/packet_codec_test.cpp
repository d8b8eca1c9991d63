#include "messages/codecs/packet_codec.hpp"

#include <cstring>

#include "tests/support/check.hpp"
#include "tests/support/wire.hpp"

namespace troupe::test {
namespace {

std::string with_prefix(std::string bytes, std::uint64_t PacketPrefix::* field,
                        std::uint64_t value) {
  PacketPrefix prefix;
  std::memcpy(static_cast<void*>(&prefix), bytes.data(), sizeof prefix);
  prefix.*field = value;
  std::memcpy(bytes.data(), &prefix, sizeof prefix);
  return bytes;
}

TEST_CASE("a packet is the same whatever the size of the reads") {
  const std::vector<std::string> texts{"", std::string("a\0b", 3), std::string(70'000, '\xff')};
  const Packet sent{7, "note", {Tensor::from(texts, {3}), noise({2, 3}), floats({}), ints({4})}};
  for (const std::size_t read_size : {1, 7, 1 << 20}) {
    const auto packets = read_packets(to_wire(sent) + to_wire({8}), nullptr, read_size);
    REQUIRE(packets.size() == 2);
    CHECK(packets[0].key == 7);
    CHECK(packets[0].header == "note");
    for (int i = 0; i < 4; ++i) CHECK_SAME(packets[0].tensors.at(i), sent.tensors[i]);
    CHECK(packets[1].key == 8);
  }
}

TEST_CASE("a packet beyond the budget is skipped, and the next is read") {
  const auto budget = std::make_shared<MemoryBudget>(5000);
  const std::string strings = to_wire({3, "c", {Tensor::scalar(std::string(100'000, 'x'))}});
  const auto packets = read_packets(to_wire({1, "a", {noise({1000}), noise({1000})}}) +
                                        to_wire({2, "b", {noise({100'000})}}) + strings +
                                        to_wire({4, "d", {noise({1000})}}),
                                    budget);
  REQUIRE(packets.size() == 4);
  for (int i = 0; i < 3; ++i) {
    CHECK(packets[i].drop_status.code == Code::resource_exhausted);
    CHECK(packets[i].header == std::string(1, static_cast<char>('a' + i)));
    CHECK(packets[i].tensors.empty());
  }
  CHECK_SAME(packets[3].tensors.at(0), noise({1000}));
  CHECK(budget->used() == 4000);
}

TEST_CASE("a packet whose lengths are wrong is refused, or waits for its bytes") {
  const std::string good = to_wire({.tensors = {noise({100})}});
  const auto changed = [&](auto field, std::uint64_t value) {
    return read_packets(with_prefix(good, field, value));
  };
  CHECK_ERROR(changed(&PacketPrefix::tensor_bytes, 399), data_loss, "lacks");
  CHECK_ERROR(changed(&PacketPrefix::tensor_bytes, 401), data_loss, "no tensor");
  CHECK_ERROR(changed(&PacketPrefix::table_bytes, 20), data_loss, "cut short");
  CHECK_ERROR(changed(&PacketPrefix::header_bytes, UINT64_MAX), resource_exhausted, "exceeds");

  PacketReader reader(nullptr);
  const PacketPrefix vast{.header_bytes = PacketPrefix::max_header_bytes};
  std::memcpy(reader.next_buffer().data(), &vast, sizeof vast);
  CHECK_FALSE(reader.advance(sizeof vast));
  CHECK(reader.next_buffer().size() <= 65536);
}

}  // namespace
}  // namespace troupe::test
