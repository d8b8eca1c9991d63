#include "devices/ops/string/strings.hpp"

#include "devices/cpu/string/map_strings.hpp"
#include "devices/cpu/support/indices.hpp"
#include "devices/ops/schema/strided_view.hpp"
#include "devices/ops/string/string_hashes.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U;
}

KernelPtr string_length(const Operation& op) {
  return map_strings<std::int32_t>(op, [characters = counts_characters(op)](std::string_view text) {
    return static_cast<std::int32_t>(characters ? std::ranges::count_if(text, starts_character)
                                                : std::ssize(text));
  });
}

KernelPtr string_strip(const Operation& op) {
  return map_strings<std::string>(op, strip_spaces);
}

std::string_view slice_bytes(std::string_view text, std::int64_t position, std::int64_t length) {
  const std::int64_t size = std::ssize(text);
  require(position >= -size && position <= size, "position {} is outside a string of {} bytes",
          position, size);
  // A negative length takes the rest.
  return text.substr(position < 0 ? position + size : position, static_cast<std::size_t>(length));
}

/// Moves `byte` over up to `characters`, backwards if negative. Returns how many were left to go.
std::int64_t skip_characters(std::string_view text, std::int64_t& byte, std::int64_t characters) {
  const int step = characters < 0 ? -1 : 1;
  const std::int64_t limit = characters < 0 ? 0 : std::ssize(text);
  while (characters != 0 && byte != limit) {
    byte += step;
    if (byte == limit || starts_character(text[byte])) characters -= step;
  }
  return characters;
}

std::string_view slice_characters(std::string_view text, std::int64_t position,
                                  std::int64_t length) {
  std::int64_t first = position < 0 ? std::ssize(text) : 0;
  require(skip_characters(text, first, position) == 0 && (position >= 0 || length >= 0),
          "a string of {} bytes has no {} characters at position {}", text.size(), length,
          position);
  std::int64_t last = first;
  skip_characters(text, last, std::max<std::int64_t>(length, 0));
  return text.substr(first, last - first);
}

KernelPtr substr(const Operation& op) {
  return generate<std::string>(
      op,
      [slice = counts_characters(op) ? slice_characters : slice_bytes, dtype = op.dtype(1),
       texts = broadcast(op.shape(0), op.output().shape),
       ranges = broadcast(op.shape(1), op.output().shape)](std::int64_t i, const KernelCall& call) {
        const std::int64_t range = ranges.position(i);
        return slice(call.input<std::string>(0)[texts.position(i)],
                     read_index(call.inputs[1], dtype, range),
                     read_index(call.inputs[2], dtype, range));
      });
}

std::string separator_of(const Operation& op) {
  return op.attribute<std::string>("separator");
}

KernelPtr string_join(const Operation& op) {
  Ints strides;
  for (int i = 0; i < op.input_count(); ++i) strides.push_back(op.shape(i).rank() == 0 ? 0 : 1);
  return generate<std::string>(
      op, [strides, separator = separator_of(op)](std::int64_t i, const KernelCall& call) {
        std::string joined;
        for (int input = 0; input < std::ssize(strides); ++input) {
          if (input > 0) joined += separator;
          joined += call.input<std::string>(input)[i * strides[input]];
        }
        return joined;
      });
}

KernelPtr reduce_join(const Operation& op) {
  const Shape& shape = op.shape(0);
  const std::int64_t parts = shape.elements() / op.output().shape.elements();
  const std::vector<int> axes = joined_axes(op);
  const Ints strides = strides_of(shape);
  // Visits the strings in the order in which the outputs hold them.
  StridedView order;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(shape[axis], strides[axis]);
  }
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
    order.push_back(shape[*axis], strides[*axis]);
  return generate<std::string>(
      op, [order, parts, separator = separator_of(op)](std::int64_t i, const KernelCall& call) {
        std::string joined;
        for (std::int64_t part = 0; part < parts; ++part) {
          if (part > 0) joined += separator;
          joined += call.input<std::string>(0)[order.position((i * parts) + part)];
        }
        return joined;
      });
}

KernelPtr segment_join(const Operation& op) {
  const Shape& shape = op.output().shape;
  return make_kernel([ids = op.input(1), segments = shape[0],
                      width = shape.elements(1, shape.rank()),
                      separator = separator_of(op)](const KernelCall& call) {
    for (std::int64_t row = 0; row < ids.shape.elements(); ++row) {
      const std::int64_t segment = read_index(call.inputs[1], ids.dtype, row);
      require(segment >= 0 && segment < segments, "segment id {} is not in [0, {})", segment,
              segments);
      for (std::int64_t i = 0; i < width; ++i) {
        std::string& joined = call.output<std::string>()[(segment * width) + i];
        if (!joined.empty()) joined += separator;
        joined += call.input<std::string>(0)[(row * width) + i];
      }
    }
  });
}

template <class Hash>
KernelPtr hash_bucket(const Operation& op, Hash hash) {
  const auto buckets = static_cast<std::uint64_t>(op.attributes().get<std::int64_t>("num_buckets"));
  return map_strings<std::int64_t>(
      op, [=](std::string_view text) { return static_cast<std::int64_t>(hash(text) % buckets); });
}

KernelPtr plain_hash_bucket(const Operation& op) {
  return hash_bucket(op, op.op() == "StringToHashBucket" ? murmur_hash : farm_hash);
}

KernelPtr keyed_hash_bucket(const Operation& op) {
  const auto key = op.attributes().list<std::int64_t>("key");
  return hash_bucket(op, [key = std::array{key[0], key[1]}](std::string_view text) {
    return sip_hash(key, text);
  });
}

}  // namespace

KernelTable string_kernels() {
  return {
      {"ReduceJoin", reduce_join},
      {"StringJoin", string_join},
      {"StringLength", string_length},
      {"StringStrip", string_strip},
      {"StringToHashBucket", plain_hash_bucket},
      {"StringToHashBucketFast", plain_hash_bucket},
      {"StringToHashBucketStrong", keyed_hash_bucket},
      {"Substr", substr},
      {"UnsortedSegmentJoin", segment_join},
  };
}

}  // namespace troupe::cpu
