#include "runtime/data/row_source.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

template <class To, class Convert>
Tensor map_numbers(const Tensor& tensor, const Convert& convert) {
  return Tensor::build(dtype_of<To>(), tensor.shape(), [&](void* memory) {
    visit_arithmetic(tensor.dtype(), [&]<class From>(From) {
      std::ranges::transform(tensor.values<From>(), static_cast<To*>(memory), convert);
    });
  });
}

template <class To>
Tensor cast_numbers(const Tensor& tensor) {
  return map_numbers<To>(tensor, [](auto x) { return static_cast<To>(x); });
}

}  // namespace

Shape DataColumn::shape(std::int64_t rows) const {
  Shape all{rows};
  for (const std::int64_t size : row_shape) all.push_back(size);
  return all;
}

NamedTensors RowSource::read(RowNumbers rows, Images images) const {
  try {
    return read_rows(rows, images);
  } catch (const Error&) {
    for (const std::int64_t& row : rows) {
      try {
        read_rows({&row, 1}, images);
      } catch (const Error&) {
        rethrow_with_context(place_of(row));
      }
    }
    rethrow_with_context(facts_.name);
  }
}

std::int64_t RowSource::rows_per_piece() const {
  std::int64_t row_bytes = 64 + (facts_.stored_bytes / facts_.rows);
  for (const DataColumn& column : facts_.columns) row_bytes += column.row_bytes();
  return 1 + ((std::int64_t{4} << 20U) / row_bytes);
}

std::vector<std::int64_t> row_range(std::int64_t first, std::int64_t count) {
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

void copy_rows(const Tensor& from, std::int64_t first, std::int64_t count, void* to,
               std::int64_t to_row) {
  const std::int64_t width = from.shape().elements(1, from.shape().rank());
  if (from.dtype() == DType::string) {
    std::copy_n(static_cast<const std::string*>(from.data()) + (first * width), count * width,
                static_cast<std::string*>(to) + (to_row * width));
  } else if (const std::size_t bytes = width * size_of(from.dtype()); bytes > 0) {
    std::memcpy(static_cast<char*>(to) + (to_row * bytes),
                static_cast<const char*>(from.data()) + (first * bytes), count * bytes);
  }
}

std::optional<std::vector<std::int64_t>> row_dims(const TensorSpec& spec) {
  if (!spec.shape.dims) return {};
  require(!spec.shape.dims->empty(), "the signature takes a scalar, not rows");
  return std::vector(spec.shape.dims->begin() + 1, spec.shape.dims->end());
}

Tensor convert_numbers(const Tensor& tensor, DType dtype) {
  const DType from = tensor.dtype();
  if (from == dtype || from == DType::string) return tensor.converted(dtype);
  if (is_floating(dtype) && !is_floating(from)) {
    return dtype == DType::float64 ? cast_numbers<double>(tensor)
                                   : cast_numbers<float>(tensor).converted(dtype);
  }
  if (dtype == DType::boolean) {
    return map_numbers<bool>(tensor, [](double x) {
      require(x == 0 || x == 1, "the value {} does not fit bool", x);
      return x == 1;
    });
  }
  if (is_integer(dtype) && !is_integer(from)) {
    const auto whole = [dtype](double x) {
      require(x == std::trunc(x) && std::abs(x) < 0x1p63, "the value {} does not fit {}", x, dtype);
      return static_cast<std::int64_t>(x);
    };
    return map_numbers<std::int64_t>(tensor, whole).converted(dtype);
  }
  return tensor.converted(dtype);
}

}  // namespace troupe
