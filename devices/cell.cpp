#include "devices/cell.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <utility>

#include "devices/ops/rows.hpp"

namespace troupe {
namespace {

// One call may use the variables of several models. The lock is held only to copy handles,
// and rows.
std::shared_mutex& cell_mutex() {
  static std::shared_mutex mutex;
  return mutex;
}

/// Memory that a cell has allocated, and may therefore change. Other tensors may be the caller's
/// own, or be known to a cache by their address.
class WritableBuffer final : public Buffer {
 public:
  explicit WritableBuffer(const TensorDraft& draft)
      : Buffer(static_cast<std::byte*>(draft.data)), memory_(draft.tensor) {}

 private:
  Tensor memory_;
};

Tensor writable_copy(const Tensor& value) {
  const TensorDraft draft(value.dtype(), value.shape());
  RowMover(value.dtype(), value.shape().elements()).copy(to_host(value).data(), 0, draft.data, 0);
  return Buffer::view(std::make_shared<WritableBuffer>(draft), type_of(value));
}

void apply_rows(const Cell::RowUpdate& update, const Tensor& table) {
  RowMover(table.dtype(), update.rows.shape()[1])
      .place(update.rows.data(), update.positions.values<std::int64_t>(), Buffer::of(table).data());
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
  std::vector<Tensor> copies(values.begin(), values.begin() + std::ssize(cells));
  write(cells, copies, {});
}

void Cell::write(Cells cells, std::span<Tensor> values, std::span<const RowUpdate> updates) {
  // The old values are freed after the lock has been released.
  std::vector<Contents> old;
  old.reserve(cells.size());
  std::unique_lock lock(cell_mutex());
  const auto needs_copy = [&](const RowUpdate& update) {
    return !cells[update.cell]->is_writable(values[update.cell]);
  };
  // A reader may take a value while another is being copied, but none can take a copy.
  for (auto next = updates.end();
       (next = std::ranges::find_if(updates, needs_copy)) != updates.end();) {
    lock.unlock();
    values[next->cell] = writable_copy(values[next->cell]);
    lock.lock();
  }
  for (const RowUpdate& update : updates) apply_rows(update, values[update.cell]);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    old.push_back(std::exchange(cells[i]->contents_, {std::move(values[i])}));
  }
}

void Cell::make_writable(Tensor& value) const {
  std::unique_lock lock(cell_mutex());
  if (is_writable(value)) return;
  lock.unlock();
  value = writable_copy(value);
}

bool Cell::is_writable(const Tensor& value) const {
  if (dynamic_cast<const WritableBuffer*>(&Buffer::of(value)) == nullptr ||
      value.data() != Buffer::of(value).data()) {
    return false;
  }
  const int holders = Buffer::shared(contents_.value) == Buffer::shared(value) ? 2 : 1;
  // A lookup soon lets go, and the lock keeps new ones out. This waits a small part of a copy's
  // time.
  constexpr std::size_t bytes_per_nanosecond = 64;
  constexpr std::chrono::nanoseconds max_wait = std::chrono::milliseconds(5);
  const auto now = std::chrono::steady_clock::now;
  const auto end =
      now() +
      std::min(std::chrono::nanoseconds(value.byte_size() / bytes_per_nanosecond), max_wait);
  while (!Buffer::has_holders(value, holders)) {
    if (now() > end) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace troupe
