#include "devices/common/strided_copy.hpp"

#include <algorithm>
#include <string>

#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

template <class T>
void copy_typed(std::int64_t total, const void* source, const StridedCursor& start_from,
                void* target, const StridedCursor& start_to) {
  const auto copy_run = [&](std::int64_t count, const StridedCursor& from,
                            const StridedCursor& to) {
    const T* read = static_cast<const T*>(source) + from.position();
    T* write = static_cast<T*>(target) + to.position();
    const std::int64_t read_stride = from.stride();
    const std::int64_t write_stride = to.stride();
    if (write_stride == 1 && read_stride == 1) {
      std::copy_n(read, count, write);
    } else if (write_stride == 1 && read_stride == 0) {
      std::fill_n(write, count, *read);
    } else {
      for (std::int64_t i = 0; i < count; ++i) write[i * write_stride] = read[i * read_stride];
    }
  };
  for_each_run(0, total, copy_run, start_from, start_to);
}

}  // namespace

void copy_contiguous(DType dtype, const void* source, void* target, std::size_t bytes) {
  if (dtype == DType::string) {
    std::copy_n(static_cast<const std::string*>(source), bytes / sizeof(std::string),
                static_cast<std::string*>(target));
  } else {
    std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(target));
  }
}

void copy_elements(DType dtype, std::int64_t count, const void* source, StridedCursor from,
                   void* target, StridedCursor to) {
  if (dtype == DType::string) return copy_typed<std::string>(count, source, from, target, to);
  switch (size_of(dtype)) {
    case 1: return copy_typed<std::uint8_t>(count, source, from, target, to);
    case 2: return copy_typed<std::uint16_t>(count, source, from, target, to);
    case 4: return copy_typed<std::uint32_t>(count, source, from, target, to);
    case 8: return copy_typed<std::uint64_t>(count, source, from, target, to);
    default: return copy_typed<std::array<std::uint64_t, 2>>(count, source, from, target, to);
  }
}

}  // namespace troupe
