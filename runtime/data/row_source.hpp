#pragma once

#include <span>

#include "troupe/saved_model.hpp"

namespace troupe {

using RowNumbers = std::span<const std::int64_t>;

/// The rows of one input.
struct DataColumn {
  std::string input;
  DType dtype = DType::invalid;
  /// Without the axis of the rows.
  Shape row_shape;
  /// Whether each row is decoded from an image file.
  bool is_image = false;

  Shape shape(std::int64_t rows) const;
  /// Without the characters of strings.
  std::int64_t row_bytes() const { return row_shape.elements() * size_of(dtype); }
};

/// Digests take images as they are stored. That is quicker, and the same with any decoder.
enum class Images : std::uint8_t { decoded, encoded };

/// Files that feed one or more inputs. Any thread may read them.
class RowSource {
 public:
  /// What the constructors of the formats find out.
  struct Facts {
    /// For errors, as in "a.npy and 3 more".
    std::string name;
    std::int64_t rows = 0;
    std::vector<DataColumn> columns;
    /// About how many bytes it takes to read all rows.
    std::int64_t stored_bytes = 0;
    std::vector<std::string> classes;
  };

  virtual ~RowSource() = default;

  const Facts& facts() const { return facts_; }
  /// A tensor for each column. An error starts with the place of the row that caused it.
  NamedTensors read(RowNumbers rows, Images images) const;
  /// How many rows make a few megabytes.
  std::int64_t rows_per_piece() const;

 protected:
  Facts& facts_to_fill() { return facts_; }

 private:
  /// Its errors need not say where.
  virtual NamedTensors read_rows(RowNumbers rows, Images images) const = 0;
  virtual std::string place_of(std::int64_t row) const = 0;

  Facts facts_;
};

using RowSources = std::vector<std::unique_ptr<const RowSource>>;

std::vector<std::int64_t> row_range(std::int64_t first, std::int64_t count);

/// Copies `count` rows of `from` into the memory of a tensor whose rows have the same type.
void copy_rows(const Tensor& from, std::int64_t first, std::int64_t count, void* to,
               std::int64_t to_row);

/// The sizes of a row of `spec`, with -1 for an open one, or nothing if its rank is open.
std::optional<std::vector<std::int64_t>> row_dims(const TensorSpec& spec);

/// Tensor::converted, which also converts between integers, bools and floats that are whole.
Tensor convert_numbers(const Tensor& tensor, DType dtype);

}  // namespace troupe
