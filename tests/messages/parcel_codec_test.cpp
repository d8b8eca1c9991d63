#include "messages/parcel_codec.hpp"

#include "messages/buffer.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a parcel's header carries strings, and leaves room for numbers") {
  const std::vector<std::string> texts{"", std::string("a\0b", 3), "\xff\xfe"};
  const Parcel sent{7, "note", {Tensor::from(texts, {3}), noise({2, 3})}};
  const auto [parcel, unwritten] = decode_header(encode_header(sent), 1000);
  CHECK(parcel.key == 7);
  CHECK(parcel.note == "note");
  CHECK_SAME(parcel.tensors.at(0), sent.tensors[0]);
  CHECK(type_of(parcel.tensors.at(1)) == type_of(sent.tensors[1]));
  REQUIRE(unwritten.size() == 1);
  CHECK(unwritten[0].data() == parcel.tensors[1].data());
  CHECK(unwritten[0].size() == 24);
}

TEST_CASE("a header that is damaged or asks for too much is refused") {
  const std::string header = encode_header({.tensors = {noise({100})}});
  CHECK_ERROR(decode_header(header, 399), resource_exhausted, "exceeds 399 bytes");
  CHECK_ERROR(decode_header(header.substr(0, header.size() - 1), 400), data_loss, "damaged");
}

}  // namespace
}  // namespace troupe::test
