#pragma once

#include <memory>
#include <span>
#include <vector>

#include "troupe/tensor.hpp"

namespace troupe {

/// Where a variable's value lives. A call reads all that it needs at one moment and writes all that
/// it changed at another, so no call sees half of another.
class VariableStorage {
 public:
  using Span = std::span<const std::shared_ptr<VariableStorage>>;

  struct Contents {
    /// Without a dtype if the variable was never given a value.
    Tensor value;
    /// Unless it is 0, it stands for this value, and plans may fold the value in.
    std::uint64_t constant_id = 0;
  };

  explicit VariableStorage(Tensor value = {}) : contents_{std::move(value)} {}
  /// A storage that counts as a constant until it is first written, as a model's weights do.
  static std::shared_ptr<VariableStorage> constant_until_written(Tensor value);

  static std::vector<Contents> read(Span storages);

  /// Rows that are to replace some of a value's.
  struct RowUpdate {
    /// Among the storages and the values that are written.
    int storage;
    /// int64[count]. Negative ones are skipped.
    Tensor positions;
    /// [count, length of a row]
    Tensor rows;
  };

  /// Writes `values`, each with its `updates` applied. That costs only the rows for a value which
  /// nobody else holds, and which is one of `make_writable`'s. Any other is copied first.
  static void write(Span storages, std::span<Tensor> values, std::span<const RowUpdate> updates);
  static void write(Span storages, std::span<const Tensor> values);
  /// Makes that copy now, if it will be needed for writing `value` to this storage.
  void make_writable(Tensor& value) const;

 private:
  /// It needs the exclusive lock, and gives readers a moment to finish.
  bool is_writable(const Tensor& value) const;

  Contents contents_;
};

using VariableStoragePtr = std::shared_ptr<VariableStorage>;

}  // namespace troupe
