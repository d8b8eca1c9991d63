#pragma once

#include <atomic>
#include <boost/container/small_vector.hpp>

#include "devices/core/device.hpp"
#include "devices/core/variable_storage.hpp"
#include "runtime/remote/kept.hpp"
#include "runtime/settings.hpp"

namespace troupe {

/// What is behind a TensorHandle. It does not own the context, so Troupe's threads may hold it.
/// Until it is ready, only `is_ready`, `may_be_remote` and `queue` may be read, and `remote` by its
/// executor. After that it never changes.
struct Slot {
  enum class Kind : std::uint8_t { tensor, literal, variable, symbol, failure, remote };

  static std::shared_ptr<Slot> of_variable(VariableStoragePtr storage, Device* device);

  bool ready() const { return is_ready.load(std::memory_order_acquire); }
  /// Whoever does this for a queued op tells the queue, which wakes those who wait.
  void publish() { is_ready.store(true, std::memory_order_release); }
  /// Waits until it is ready. Throws at the timeout or the stop of `settings`.
  void wait(const Settings& settings) const;
  /// For a ready slot. Throws for a failure, and for a symbol.
  void require_value() const;
  /// The same for an op that would read it.
  void require_usable() const;

  // These are for a ready slot with a value.

  bool is_variable() const {
    return kind == Kind::variable || (kind == Kind::remote && remote->is_variable);
  }
  /// For a variable, that of its value.
  TensorType type() const;
  /// A full name, or nothing.
  std::string device_name() const;
  /// The task that it is on. That is this process for a tensor that is on no device.
  std::string task() const;
  /// Its copies on nodes.
  Twins& mirrored() const;

  /// For a slot that is not ready yet.
  void take_contents(const Slot& other);

  std::atomic<bool> is_ready = true;
  Kind kind = Kind::tensor;
  /// Set if its op was queued, and may involve other processes.
  bool may_be_remote = false;
  /// Null for a tensor that goes wherever it is read.
  Device* device = nullptr;
  Tensor value;
  VariableStoragePtr storage;
  std::shared_ptr<const Status> failure;
  /// A symbol is a value in the graph of the trace with this id.
  std::uint64_t trace = 0;
  Value symbol;
  /// Set if its op was queued.
  JobQueuePtr queue;
  std::shared_ptr<RemoteValue> remote;
  /// Made by `mirrored`.
  mutable std::unique_ptr<Twins> mirrors;
};

using SlotPtr = std::shared_ptr<Slot>;
using Slots = boost::container::small_vector<SlotPtr, 3>;

inline std::span<const SlotPtr> span_of(const Slots& slots) {
  return {slots.data(), slots.size()};
}

void publish_failure(std::span<const SlotPtr> slots, const Status& failure);

}  // namespace troupe
