// Ops that read and write the diagonals of matrices.
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// The diagonals from `low` to `high`, where 0 is the main one and 1 is above it. Packed, they
/// are the rows of a matrix, highest first, or a vector if there is only one.
struct Band {
  std::int64_t low = 0;
  std::int64_t high = 0;

  int packed_rank() const { return low == high ? 1 : 2; }
  std::int64_t count() const { return high - low + 1; }
  std::int64_t rows_skipped() const { return std::max<std::int64_t>(-high, 0); }
  std::int64_t columns_skipped() const { return std::max<std::int64_t>(low, 0); }

  void require_within(const Shape& matrices) const {
    for (const std::int64_t k : {low, high}) {
      require(k == 0 || (k > -matrices[matrices.rank() - 2] && k < matrices[matrices.rank() - 1]),
              "shape {} has no diagonal {}", matrices, k);
    }
  }

  /// The packed shape of this band of `matrices`.
  Shape packed(const Shape& matrices) const {
    const std::int64_t rows = matrices[matrices.rank() - 2];
    const std::int64_t columns = matrices[matrices.rank() - 1];
    Shape shape = leading_dims(matrices, matrices.rank() - 2);
    if (low != high) shape.push_back(count());
    shape.push_back(std::min(rows - rows_skipped(), columns - columns_skipped()));
    return shape;
  }
};

/// The first versions of the ops have no input `k`, and use the main diagonal.
Band band_of(const Operation& op, int input) {
  if (input >= op.input_count()) return {};
  const Shape& shape = op.shape(input);
  require(shape.rank() <= 1 && shape.elements() >= 1 && shape.elements() <= 2,
          "k must be one or two int32, got {}", to_string(op.input(input)));
  const Ints k = op.ints(input);
  require(k.front() <= k.back(), "the diagonals from {} to {} are out of order", k.front(),
          k.back());
  return {k.front(), k.back()};
}

/// A copy of each diagonal from the packed form, which is input `input`, into `matrices`.
std::vector<Rearrangement::Copy> unpacking(const Operation& op, const Band& band,
                                           const Shape& matrices, int input) {
  // The versions without the attribute align to the left.
  const auto align = op.attribute<std::string>("align");
  const Shape packed = band.packed(matrices);
  const std::int64_t longest = packed[packed.rank() - 1];
  const std::int64_t rows = matrices[matrices.rank() - 2];
  const std::int64_t columns = matrices[matrices.rank() - 1];
  const std::int64_t batches = matrices.elements(0, matrices.rank() - 2);
  std::vector<Rearrangement::Copy> copies;
  for (std::int64_t k = band.low; k <= band.high && packed.elements() > 0; ++k) {
    const Band one{k, k};
    const std::int64_t length =
        std::min(rows - one.rows_skipped(), columns - one.columns_skipped());
    if (length <= 0) continue;
    const bool at_right = k >= 0 ? align.starts_with("RIGHT") : align.ends_with("RIGHT");
    Rearrangement::Copy& copy = copies.emplace_back();
    copy.input = input;
    copy.from.offset = ((band.high - k) * longest) + (at_right ? longest - length : 0);
    copy.from.push_back(batches, band.count() * longest);
    copy.from.push_back(length, 1);
    copy.to.offset = (one.rows_skipped() * columns) + one.columns_skipped();
    copy.to.push_back(batches, rows * columns);
    copy.to.push_back(length, columns + 1);
  }
  return copies;
}

/// Applies `copies` to an output that is filled with the scalar in input `padding`, or with zeros
/// if the op lacks that input.
Rearrangement over_padding(const Operation& op, int padding, const Shape& shape,
                           std::vector<Rearrangement::Copy> copies) {
  const bool has_padding = padding < op.input_count();
  if (has_padding) {
    require(op.dtype(padding) == op.dtype(0) && op.shape(padding).elements() == 1,
            "the padding must be one {}, got {}", op.dtype(0), to_string(op.input(padding)));
    copies.insert(copies.begin(), {broadcast({}, shape), whole(shape), padding});
  }
  return {{{op.dtype(0), shape}}, std::move(copies), !has_padding};
}

Rearrangement matrix_diag(const Operation& op) {
  const Shape& packed = op.shape(0);
  const Band band = band_of(op, 1);
  require_min_rank(op, 0, band.packed_rank());
  const std::int64_t min_rows = packed[packed.rank() - 1] + band.rows_skipped();
  const std::int64_t min_columns = packed[packed.rank() - 1] + band.columns_skipped();
  std::int64_t rows = op.input_count() > 1 ? index_scalar(op, 2) : -1;
  std::int64_t columns = op.input_count() > 1 ? index_scalar(op, 3) : -1;
  if (rows == -1 && columns == -1) rows = columns = std::max(min_rows, min_columns);
  Shape shape = leading_dims(packed, packed.rank() - band.packed_rank());
  shape.push_back(rows == -1 ? min_rows : rows);
  shape.push_back(columns == -1 ? min_columns : columns);
  require(band.packed(shape) == packed, "diagonals {} to {} of shape {} do not fit shape {}",
          band.low, band.high, packed, shape);
  return over_padding(op, 4, shape, unpacking(op, band, shape, 0));
}

Rearrangement matrix_diag_part(const Operation& op) {
  require_min_rank(op, 0, 2);
  const Band band = band_of(op, 1);
  band.require_within(op.shape(0));
  std::vector<Rearrangement::Copy> copies = unpacking(op, band, op.shape(0), 0);
  for (Rearrangement::Copy& copy : copies) std::swap(copy.from, copy.to);
  return over_padding(op, 2, band.packed(op.shape(0)), std::move(copies));
}

Rearrangement matrix_set_diag(const Operation& op) {
  require_min_rank(op, 0, 2);
  const Shape& shape = op.shape(0);
  const Band band = band_of(op, 2);
  band.require_within(shape);
  op.require_type(1, {op.dtype(0), band.packed(shape)});
  Rearrangement result{{op.input(0)}, unpacking(op, band, shape, 1)};
  result.copies.insert(result.copies.begin(), {whole(shape), whole(shape)});
  return result;
}

/// The elements [i..., i...] of a tensor whose shape is `half` twice.
StridedView main_diagonal(const Shape& half) {
  StridedView view;
  view.push_back(half.elements(), half.elements() + 1);
  return view;
}

Rearrangement diag(const Operation& op) {
  require_min_rank(op, 0, 1);
  const Shape& half = op.shape(0);
  return {{{op.dtype(0), followed_by(half, half, 0)}}, {{whole(half), main_diagonal(half)}}, true};
}

Rearrangement diag_part(const Operation& op) {
  const Shape half = leading_dims(op.shape(0), op.shape(0).rank() / 2);
  require(followed_by(half, half, 0) == op.shape(0), "the two halves of shape {} differ",
          op.shape(0));
  return Rearrangement::reading(0, main_diagonal(half), {op.dtype(0), half});
}

Types matrix_band_part(const Operation& op) {
  require_min_rank(op, 0, 2);
  const Shape& shape = op.shape(0);
  const std::int64_t below = index_scalar(op, 1);
  const std::int64_t above = index_scalar(op, 2);
  require(below <= shape[shape.rank() - 2] && above <= shape[shape.rank() - 1],
          "shape {} has no {} diagonals below and {} above the main one", shape, below, above);
  return {op.input(0)};
}

}  // namespace

OpRegistrations diagonal_ops() {
  const std::string align =
      "; align in 'LEFT_RIGHT'|'RIGHT_LEFT'|'LEFT_LEFT'|'RIGHT_RIGHT' = 'RIGHT_LEFT'";
  return {
      {"MatrixDiag(diagonal: T) -> output: T", matrix_diag},
      {"MatrixDiagV2(diagonal: T, k, num_rows, num_cols: int32, padding_value: T) -> output: T",
       matrix_diag},
      {"MatrixDiagV3(diagonal: T, k, num_rows, num_cols: int32, padding_value: T) -> output: T" +
           align,
       matrix_diag},
      {"MatrixDiagPart(input: T) -> diagonal: T", matrix_diag_part},
      {"MatrixDiagPartV2(input: T, k: int32, padding_value: T) -> diagonal: T", matrix_diag_part},
      {"MatrixDiagPartV3(input: T, k: int32, padding_value: T) -> diagonal: T" + align,
       matrix_diag_part},
      {"MatrixSetDiag(input, diagonal: T) -> output: T", matrix_set_diag},
      {"MatrixSetDiagV2(input, diagonal: T, k: int32) -> output: T", matrix_set_diag},
      {"MatrixSetDiagV3(input, diagonal: T, k: int32) -> output: T" + align, matrix_set_diag},
      {"Diag(diagonal: T) -> output: T", diag},
      {"DiagPart(input: T) -> diagonal: T", diag_part},
      {"MatrixBandPart(input: T, num_lower, num_upper: Tindex) -> band: T; "
       "Tindex in index = int64",
       matrix_band_part},
  };
}

}  // namespace troupe
