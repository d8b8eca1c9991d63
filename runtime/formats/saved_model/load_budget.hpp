#pragma once

#include <cstddef>

#include "troupe_graph.pb.h"

namespace troupe {

/// Bounds the memory that a model may ask for while it loads. A few bytes can declare a constant of
/// any size, and any number of nodes can restore the same entry, so the bound follows the size of
/// the model's files.
class LoadBudget {
 public:
  void add_file(std::size_t bytes) { left_ += bytes * per_byte_of_file; }

  /// Throws ResourceExhausted if the budget is used up.
  void spend(std::size_t bytes);
  /// Spends what the node's tensor attributes will take, before they are decoded.
  void spend_on(const schema::Node& node);

 private:
  static constexpr std::size_t per_byte_of_file = 32;

  std::size_t left_ = std::size_t{1} << 30;
};

}  // namespace troupe
