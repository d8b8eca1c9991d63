#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "troupe/tensor.hpp"

namespace troupe {

/// Holds a variable's value. A call reads all of its variables atomically, and later writes all of
/// them atomically, so no call sees half of another call's update.
class VariableStorage {
 public:
  using Span = std::span<const std::shared_ptr<VariableStorage>>;

  struct Contents {
    /// Has DType::invalid if the variable is uninitialised.
    Tensor value;
    /// If nonzero, identifies a value that has never been written, which plans may constant-fold.
    std::uint64_t constant_id = 0;
  };

  explicit VariableStorage(Tensor value = {}) : contents_{std::move(value)} {}
  /// A variable that counts as a constant until it is first written, as a model's weights do.
  static std::shared_ptr<VariableStorage> constant_until_written(Tensor value);
  /// Makes this such a variable. Returns false if it has no value.
  bool make_constant_until_written();

  static std::vector<Contents> read(Span storages);

  /// New contents for some rows of a variable.
  struct RowUpdate {
    /// The variable's index among those that are written.
    int variable;
    /// Row numbers, as int64[count]. Negative ones are skipped.
    Tensor positions;
    /// [count, length of a row]
    Tensor rows;
  };

  /// Stores `values`, with `updates` applied to them. A value is updated in place if it came from
  /// `make_writable` and has no other owner. Any other value with an update is copied first.
  static void write(Span storages, std::span<Tensor> values, std::span<const RowUpdate> updates);
  static void write(Span storages, std::span<const Tensor> values);
  /// Replaces `value` by a private copy if `write` would have to copy it, so that `write` is quick.
  void make_writable(Tensor& value) const;

  /// Announces a writer that will use `write`, from before it reads the variables until it has
  /// ended.
  class Claim {
   public:
    /// `storages` must outlast it.
    explicit Claim(Span storages);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    Span storages_;
  };

  /// A number that grows with each write to any of them. Returns nothing while one is claimed.
  static std::optional<std::uint64_t> version_of(Span storages);
  /// Swaps their values with `values`, unless `version_of` has changed. This is how a writer
  /// without a claim loses no update, and makes no other writer lose one.
  static bool try_exchange(Span storages, std::span<Tensor> values, std::uint64_t version);

 private:
  /// Requires the exclusive lock. It waits briefly for readers to release the value.
  bool is_writable(const Tensor& value) const;

  Contents contents_;
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<int> claims_ = 0;
};

using VariableStoragePtr = std::shared_ptr<VariableStorage>;

}  // namespace troupe
