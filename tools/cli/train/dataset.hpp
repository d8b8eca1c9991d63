#pragma once

#include <span>
#include <troupe/row_order.hpp>

#include "support/flags.hpp"

namespace troupe::cli {

/// The rows of a signature's inputs, in memory.
class Dataset {
 public:
  /// Reads the files, and converts them to what `signature` takes. Throws unless they are exactly
  /// its inputs, apart from the group's, and have equally many rows.
  Dataset(const Bindings& files, const Signature& signature);

  std::int64_t rows() const { return rows_; }
  /// The SHA-256 of each input's values.
  std::map<std::string, std::string> digests() const;
  NamedTensors slice(std::int64_t first, std::int64_t count) const;
  NamedTensors gather(std::span<const std::int64_t> rows) const;

 private:
  NamedTensors columns_;
  std::int64_t rows_ = 0;
};

}  // namespace troupe::cli
