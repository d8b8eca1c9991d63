#include "devices/cpu/support/index_reader.hpp"

#include "messages/support/fail.hpp"

namespace troupe::cpu {

std::int64_t IndexReader::row(const Coordinates& coordinates, std::int64_t i) const {
  const Shape& grid = coordinates.grid;
  std::int64_t position = 0;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const std::int64_t index = (*this)[(i * grid.rank()) + axis];
    if (index < 0 || index >= grid[axis]) {
      require(coordinates.ignores_bad_indices, "index {} of entry {} is outside axis {} of {}",
              index, i, axis, grid);
      return -1;
    }
    position = (position * grid[axis]) + index;
  }
  return position;
}

void IndexReader::throw_out_of_range(std::int64_t index, std::int64_t limit) {
  fail(Code::invalid_argument, "index {} is not in [0, {})", index, limit);
}

}  // namespace troupe::cpu
