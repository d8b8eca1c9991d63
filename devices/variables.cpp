#include "devices/variables.hpp"

namespace troupe {

Variables::Variables(const VariableValues& initial) {
  for (const auto& [name, value] : initial) cells_[name].value = value;
}

Variables::Cell* Variables::cell(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return &cells_[name];
}

std::vector<Variables::Cell> Variables::read(std::span<Cell* const> cells) const {
  std::vector<Cell> copies;
  copies.reserve(cells.size());
  const std::scoped_lock lock(mutex_);
  for (const Cell* cell : cells) copies.push_back(*cell);
  return copies;
}

void Variables::write(std::span<Cell* const> cells, std::span<const Tensor> values) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < cells.size(); ++i) *cells[i] = {values[i], cells[i]->version + 1};
}

VariableValues Variables::values() const {
  VariableValues values;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, cell] : cells_) {
      if (cell.value.dtype() != DType::invalid) values[name] = cell.value;
    }
  }
  for (auto& [name, value] : values) value = to_host(value);
  return values;
}

}  // namespace troupe
