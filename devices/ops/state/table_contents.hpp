#pragma once

#include <span>
#include <string_view>

#include "devices/ops/schema/operation.hpp"
#include "messages/support/function_ref.hpp"

namespace troupe {

/// The elements of a tensor of any dtype, each as its bytes.
struct Elements {
  Elements(DType type, const void* memory) : dtype(type), size(size_of(type)), data(memory) {}
  explicit Elements(const Tensor& tensor) : Elements(tensor.dtype(), tensor.data()) {}

  std::string_view operator[](std::int64_t i) const {
    if (dtype == DType::string) return static_cast<const std::string*>(data)[i];
    return {static_cast<const char*>(data) + (i * size), size};
  }

  DType dtype;
  std::size_t size;
  const void* data;
};

/// The table whose keys, values and slots are an op's first inputs. A slot holds the number of a
/// row, or -1. They are probed one by one from the key's hash, which is the same on every machine.
/// A later version of the table may share the slots, and add the numbers of its further rows.
struct TableType {
  static constexpr int parts = 3;

  /// Throws unless the inputs fit the attributes.
  explicit TableType(const Operation& op);

  /// The shape of the values that belong to keys of this shape.
  Shape values_for(const Shape& keys) const;
  std::size_t row_bytes() const { return TensorType{value, row}.byte_size(); }
  bool is_reserved(std::string_view candidate) const;
  void require_unreserved(std::string_view candidate) const;

  std::string name;
  DType key;
  DType value;
  Shape row;
  bool is_mutable;
  bool is_filled;
  std::int64_t rows = 0;
  /// The keys that a dense table does not take.
  std::vector<std::string> reserved;
};

struct Slot {
  std::size_t position;
  /// Negative if the slot is free.
  std::int32_t row;
};

/// The slot that holds `key`'s row, or else the one that would. `slots` must not be empty.
Slot find_slot(std::span<const std::int32_t> slots, std::string_view key, std::int64_t rows,
               FunctionRef<std::string_view(std::int64_t)> key_of_row);

}  // namespace troupe
