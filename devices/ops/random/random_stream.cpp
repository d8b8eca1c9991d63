#include "devices/ops/random/random_stream.hpp"

#include "devices/ops/schema/registry.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {
namespace {

std::array<std::uint64_t, 2> seeds_of(const Attributes& attributes) {
  const auto first = static_cast<std::uint64_t>(attributes.get<std::int64_t>("seed", 0));
  const auto second = static_cast<std::uint64_t>(attributes.get<std::int64_t>("seed2", 0));
  if (first == 0 && second == 0) return {random_token(), random_token()};
  return {first, second};
}

const RandomStream* attached_stream(const Attributes& attributes) {
  if (!attributes.has(RandomStream::attribute)) return nullptr;
  return dynamic_cast<const RandomStream*>(
      &Buffer::of(attributes.get<Tensor>(RandomStream::attribute)));
}

}  // namespace

RandomStream::RandomStream(const Attributes& attributes)
    : Buffer(reinterpret_cast<std::byte*>(&seeds_)), seeds_(seeds_of(attributes)) {}

void RandomStream::attach(GraphNode& node) {
  if (!definition_of(node.op).has(Trait::random) || attached_stream(node.attributes) != nullptr)
    return;
  node.attributes.set(attribute, Buffer::view(std::make_shared<RandomStream>(node.attributes),
                                              {DType::uint64, {2}}));
}

std::shared_ptr<const RandomStream> RandomStream::of(const Attributes& attributes) {
  const RandomStream* attached = attached_stream(attributes);
  return attached != nullptr ? attached->shared_from_this()
                             : std::make_shared<const RandomStream>(attributes);
}

}  // namespace troupe
