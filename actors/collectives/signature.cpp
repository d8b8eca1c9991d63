#include "actors/collectives/signature.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <array>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Kind = Collective::Kind;

constexpr int max_number_bytes = 10;
constexpr std::size_t numbers_before_shape = 5;
// The MemoryKind shares the first byte with the collective's kind.
constexpr unsigned memory_kind_shift = 4;
constexpr std::array merges{Formula::add, Formula::multiply, Formula::maximum, Formula::minimum};

Collective decode(std::string_view signature) {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(signature.data()), static_cast<int>(signature.size()));
  const auto next = [&](std::uint64_t highest) {
    std::uint64_t number = 0;
    require(stream.ReadVarint64(&number) && number <= highest, "a number is damaged");
    return static_cast<std::int64_t>(number);
  };
  Collective request;
  request.kind = static_cast<Kind>(next(static_cast<int>(Kind::barrier)));
  request.merge = merges.at(next(merges.size() - 1));
  request.averaged = next(1) != 0;
  if (const std::int64_t root = next(Collective::max_group_size)) request.peer = root - 1;
  request.type.dtype = static_cast<DType>(next(UINT8_MAX));
  while (!stream.ExpectAtEnd()) request.type.shape.push_back(next(INT64_MAX));
  return request;
}

}  // namespace

std::string encode_signature(const Collective& request) {
  std::array<std::uint8_t, (numbers_before_shape + Shape::max_rank) * max_number_bytes> bytes;
  std::uint8_t* end = bytes.data();
  const auto add = [&](std::uint64_t number) {
    end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, end);
  };
  add(static_cast<int>(request.kind));
  add(std::ranges::find(merges, request.merge) - merges.begin());
  add(request.averaged ? 1 : 0);
  add(request.peer.value_or(-1) + 1);
  add(static_cast<int>(request.type.dtype));
  for (const std::int64_t size : request.type.shape) add(size);
  return {reinterpret_cast<const char*>(bytes.data()),
          static_cast<std::size_t>(end - bytes.data())};
}

std::string with_memory_kind(std::string signature, MemoryKind memory) {
  if (signature.empty()) return signature;
  const unsigned kind = static_cast<std::uint8_t>(signature[0]) % (1U << memory_kind_shift);
  signature[0] = static_cast<char>(kind | (static_cast<unsigned>(memory) << memory_kind_shift));
  return signature;
}

std::string describe_signature(std::string_view signature) {
  std::string text = "something else";
  catch_status(
      [&] { text = describe(decode(with_memory_kind(std::string(signature), MemoryKind::host))); });
  return text;
}

}  // namespace troupe
