#include "devices/core/variable_storage.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <utility>

#include "devices/core/writable_buffer.hpp"
#include "devices/ops/support/rows.hpp"

namespace troupe {
namespace {

// One lock covers all variables, because a call may use those of several models. It is held only to
// copy handles and rows.
std::shared_mutex& variables_mutex() {
  static std::shared_mutex mutex;
  return mutex;
}

std::uint64_t next_constant_id() {
  static std::atomic<std::uint64_t> last_id = 0;
  return ++last_id;
}

Tensor writable_copy(const Tensor& value) {
  return WritableBuffer::adopt(TensorBuilder::copy_of(to_host(value)).tensor);
}

void apply_rows(const VariableStorage::RowUpdate& update, const Tensor& table) {
  RowMover(table.dtype(), update.rows.shape()[1])
      .place(update.rows.data(), update.positions.values<std::int64_t>(), Buffer::of(table).data());
}

}  // namespace

VariableStoragePtr VariableStorage::constant_until_written(Tensor value) {
  auto storage = std::make_shared<VariableStorage>(std::move(value));
  storage->contents_.constant_id = next_constant_id();
  return storage;
}

bool VariableStorage::make_constant_until_written() {
  const std::unique_lock lock(variables_mutex());
  if (contents_.value.dtype() == DType::invalid) return false;
  if (contents_.constant_id == 0) contents_.constant_id = next_constant_id();
  return true;
}

std::vector<VariableStorage::Contents> VariableStorage::read(Span storages) {
  std::vector<Contents> copies;
  if (storages.empty()) return copies;
  copies.reserve(storages.size());
  const std::shared_lock lock(variables_mutex());
  for (const VariableStoragePtr& storage : storages) copies.push_back(storage->contents_);
  return copies;
}

void VariableStorage::write(Span storages, std::span<const Tensor> values) {
  std::vector<Tensor> copies(values.begin(), values.begin() + std::ssize(storages));
  write(storages, copies, {});
}

void VariableStorage::write(Span storages, std::span<Tensor> values,
                            std::span<const RowUpdate> updates) {
  // The old values are freed after the lock has been released.
  std::vector<Contents> old;
  old.reserve(storages.size());
  std::unique_lock lock(variables_mutex());
  const auto needs_copy = [&](const RowUpdate& update) {
    return !storages[update.variable]->is_writable(values[update.variable]);
  };
  // While the lock is released, a reader may take another of the values, so check them all again.
  // No reader can take a copy, so the loop ends.
  for (auto next = updates.end();
       (next = std::ranges::find_if(updates, needs_copy)) != updates.end();) {
    lock.unlock();
    values[next->variable] = writable_copy(values[next->variable]);
    lock.lock();
  }
  for (const RowUpdate& update : updates) apply_rows(update, values[update.variable]);
  for (std::size_t i = 0; i < storages.size(); ++i) {
    old.push_back(std::exchange(storages[i]->contents_, {std::move(values[i])}));
    ++storages[i]->version_;
  }
}

VariableStorage::Claim::Claim(Span storages) : storages_(storages) {
  for (const VariableStoragePtr& storage : storages_) ++storage->claims_;
}

VariableStorage::Claim::~Claim() {
  for (const VariableStoragePtr& storage : storages_) --storage->claims_;
}

std::optional<std::uint64_t> VariableStorage::version_of(Span storages) {
  std::uint64_t sum = 0;
  for (const VariableStoragePtr& storage : storages) {
    if (storage->claims_ > 0) return {};
    sum += storage->version_;
  }
  return sum;
}

bool VariableStorage::try_exchange(Span storages, std::span<Tensor> values, std::uint64_t version) {
  // A writer whose claim comes after this check has to wait for the lock, and reads the new values.
  const std::unique_lock lock(variables_mutex());
  if (version_of(storages) != version) return false;
  for (std::size_t i = 0; i < storages.size(); ++i) {
    std::swap(storages[i]->contents_.value, values[i]);
    storages[i]->contents_.constant_id = 0;
    ++storages[i]->version_;
  }
  return true;
}

void VariableStorage::make_writable(Tensor& value) const {
  std::unique_lock lock(variables_mutex());
  if (is_writable(value)) return;
  lock.unlock();
  value = writable_copy(value);
}

bool VariableStorage::is_writable(const Tensor& value) const {
  if (dynamic_cast<const WritableBuffer*>(&Buffer::of(value)) == nullptr ||
      value.data() != Buffer::of(value).data()) {
    return false;
  }
  const int holders = Buffer::shared(contents_.value) == Buffer::shared(value) ? 2 : 1;
  // A reader soon releases the value, and the lock keeps new readers out. So wait, but only for a
  // small part of the time that a copy would take.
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
