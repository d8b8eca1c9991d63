#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "messages/module.hpp"

namespace troupe {

/// The variables of one module. A call reads all that it needs at one moment and writes all that it
/// changed at another, so no call sees half of another.
class Variables {
 public:
  struct Cell {
    Tensor value;
    /// How often it has been written.
    std::uint64_t version = 0;
  };

  explicit Variables(const VariableValues& initial);

  /// The cell of the variable `name`, which is empty if it was never given a value. Its address is
  /// stable, but only `read` and `write` may look inside.
  Cell* cell(const std::string& name);

  std::vector<Cell> read(std::span<Cell* const> cells) const;
  void write(std::span<Cell* const> cells, std::span<const Tensor> values);

  /// Every variable that has a value, in host memory.
  VariableValues values() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Cell> cells_;
};

}  // namespace troupe
