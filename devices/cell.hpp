#pragma once

#include <memory>
#include <span>
#include <vector>

#include "troupe/tensor.hpp"

namespace troupe {

/// Where a variable's value lives. A call reads all that it needs at one moment and writes all that
/// it changed at another, so no call sees half of another.
class Cell {
 public:
  using Cells = std::span<const std::shared_ptr<Cell>>;

  struct Contents {
    /// Without a dtype if the variable was never given a value.
    Tensor value;
    /// Unless it is 0, it stands for this value, and plans may fold the value in.
    std::uint64_t constant_id = 0;
  };

  explicit Cell(Tensor value = {}) : contents_{std::move(value)} {}
  /// A cell that counts as a constant until it is first written, as a model's weights do.
  static std::shared_ptr<Cell> constant_until_written(Tensor value);

  static std::vector<Contents> read(Cells cells);
  static void write(Cells cells, std::span<const Tensor> values);

 private:
  Contents contents_;
};

using CellPtr = std::shared_ptr<Cell>;

}  // namespace troupe
