#include "runtime/formats/checkpoint/slices.hpp"

#include <cstring>
#include <sstream>

#include "devices/common/strided_copy.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// Keys use TensorFlow's OrderedCode, which sorts as its values do. A signed number takes n bytes,
// of which the first n bits are flipped.
void append_ordered(std::string& key, std::int64_t number) {
  int bytes = 1;
  while (bytes < 8 && (number < 0 ? ~number : number) >> ((7 * bytes) - 1) != 0) ++bytes;
  const std::uint64_t flipped = ((std::uint64_t{1} << bytes) - 1) << (7 * bytes);
  for (int i = bytes - 1; i >= 0; --i) {
    key += static_cast<char>((static_cast<std::uint64_t>(number) ^ flipped) >> (8 * i));
  }
}

StridedView view_within(const Block& part, const Block& outer) {
  std::vector<std::int64_t> corner = part.corner;
  for (std::size_t i = 0; i < corner.size(); ++i) corner[i] -= outer.corner[i];
  return block(outer.size, corner, part.size);
}

}  // namespace

Slice Slice::parse(const std::string& text, const Shape& whole) {
  Slice slice{std::vector<Extent>(whole.rank())};
  if (text.empty()) return slice;
  std::istringstream input(text);
  const auto expect = [&](bool holds) {
    require(holds && !input.fail(), "'{}' is no slice of a tensor of shape {}", text, whole);
  };
  const auto number = [&] {
    std::int64_t value = 0;
    input >> value;
    return value;
  };
  for (const std::int64_t size : whole) expect(number() == size);
  for (int i = 0; i < whole.rank(); ++i) {
    expect(input.get() == (i == 0 ? ' ' : ':'));
    if (input.peek() == '-') {
      input.get();
      continue;
    }
    slice.extents[i].start = number();
    expect(input.get() == ',');
    slice.extents[i].length = number();
  }
  expect(input.rdbuf()->in_avail() <= 0);
  return slice;
}

std::string Slice::key(const std::string& name) const {
  std::string key(1, '\0');
  for (const char byte : name) {
    key += byte;
    if (byte == '\0' || byte == '\xff') key += static_cast<char>(~byte);
  }
  key += {'\0', '\1'};
  // The rank follows the number of bytes that it takes.
  key += static_cast<char>(extents.empty() ? 0 : 1);
  if (!extents.empty()) key += static_cast<char>(extents.size());
  for (const auto [start, length] : extents) {
    append_ordered(key, start);
    append_ordered(key, length);
  }
  return key;
}

Block::Block(const Slice& slice, const Shape& whole) {
  require(std::ssize(slice.extents) == whole.rank(), "a slice of {} has {} axes", whole,
          slice.extents.size());
  for (int i = 0; i < whole.rank(); ++i) {
    const std::int64_t start = slice.extents[i].start;
    const std::int64_t stated = slice.extents[i].length;
    const std::int64_t length = stated == Slice::all ? whole[i] : stated;
    require(start >= 0 && length >= 0 && length <= whole[i] - start,
            "{} elements from {} on do not fit axis {} of {}", length, start, i, whole);
    corner.push_back(start);
    size.push_back(length);
  }
}

std::optional<Block> Block::overlap(const Block& other) const {
  Block shared = *this;
  for (int i = 0; i < size.rank(); ++i) {
    shared.corner[i] = std::max(corner[i], other.corner[i]);
    const std::int64_t end = std::min(corner[i] + size[i], other.corner[i] + other.size[i]);
    if (end <= shared.corner[i]) return {};
    shared.size = shared.size.with(i, end - shared.corner[i]);
  }
  return shared;
}

Tensor assemble(DType dtype, const Block& wanted, std::span<const Fragment> fragments) {
  std::int64_t covered = 0;
  for (const Fragment& fragment : fragments) {
    covered += wanted.overlap(fragment.block).value().size.elements();
  }
  if (covered != wanted.size.elements()) {
    fail(Code::data_loss, "its slices hold {} of {} elements", covered, wanted.size.elements());
  }
  if (fragments.size() == 1 && fragments[0].block == wanted) return fragments[0].values;
  return Tensor::build(dtype, wanted.size, [&](void* memory) {
    // Overlapping slices in a crafted file would leave a gap, which must not be uninitialised.
    if (dtype != DType::string) std::memset(memory, 0, covered * size_of(dtype));
    for (const auto& [stored, values] : fragments) {
      const Block shared = wanted.overlap(stored).value();
      const StridedView from = view_within(shared, stored);
      const StridedView to = view_within(shared, wanted);
      copy_elements(dtype, shared.size.elements(), values.data(), {from, 0}, memory, {to, 0});
    }
  });
}

}  // namespace troupe
