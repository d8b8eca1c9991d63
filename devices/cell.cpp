#include "devices/cell.hpp"

#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <utility>

namespace troupe {
namespace {

// One call may use the variables of several models. The lock is held only to copy handles.
std::shared_mutex& cell_mutex() {
  static std::shared_mutex mutex;
  return mutex;
}

}  // namespace

CellPtr Cell::constant_until_written(Tensor value) {
  static std::atomic<std::uint64_t> last_id = 0;
  auto cell = std::make_shared<Cell>(std::move(value));
  cell->contents_.constant_id = ++last_id;
  return cell;
}

std::vector<Cell::Contents> Cell::read(Cells cells) {
  std::vector<Contents> copies;
  if (cells.empty()) return copies;
  copies.reserve(cells.size());
  const std::shared_lock lock(cell_mutex());
  for (const CellPtr& cell : cells) copies.push_back(cell->contents_);
  return copies;
}

void Cell::write(Cells cells, std::span<const Tensor> values) {
  // The old values are freed after the lock has been released.
  std::vector<Contents> old;
  old.reserve(cells.size());
  const std::scoped_lock lock(cell_mutex());
  for (std::size_t i = 0; i < cells.size(); ++i) {
    old.push_back(std::exchange(cells[i]->contents_, {values[i]}));
  }
}

}  // namespace troupe
