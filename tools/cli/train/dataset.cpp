#include "train/dataset.hpp"

#include <fmt/core.h>

#include <cstring>

#include "support/specs.hpp"
#include "train/sha256.hpp"

namespace troupe::cli {
namespace {

using Dims = std::vector<std::int64_t>;

[[noreturn]] void refuse(const std::string& message) {
  throw Error(Code::invalid_argument, message);
}

/// Whether rows can be relabelled without guessing: 28 by 28 pixels as 784, or as 28 by 28 by 1,
/// but not channels first as channels last.
bool is_same_layout(Dims stored, Dims wanted) {
  std::erase(stored, 1);
  std::erase(wanted, 1);
  const bool either_is_flat = stored.size() <= 1 || wanted.size() <= 1;
  return stored == wanted ||
         (either_is_flat && Shape(stored).elements() == Shape(wanted).elements());
}

Tensor fit_rows(const Tensor& tensor, const PartialShape& spec) {
  const Shape& shape = tensor.shape();
  if (shape.rank() == 0 || shape[0] == 0)
    refuse(fmt::format("shape {} has no rows", to_string(shape)));
  if (!spec.dims) return tensor;
  if (spec.dims->empty()) refuse("the signature takes a scalar, not rows");
  Dims wanted = *spec.dims;
  wanted[0] = shape[0];
  if (PartialShape{wanted}.admits(shape)) return tensor;
  if (std::ranges::min(wanted) < 0 ||
      !is_same_layout({shape.begin() + 1, shape.end()}, {wanted.begin() + 1, wanted.end()})) {
    refuse(fmt::format("expected shape {}, got {}", to_string(spec), to_string(shape)));
  }
  return tensor.reshaped(Shape(wanted));
}

Tensor load_column(const std::string& file, const TensorSpec& spec) {
  const Tensor stored = load_tensor(file, spec.name);
  try {
    return fit_rows(stored, spec.shape).converted(spec.dtype);
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("input '{}' from {}: {}", spec.name, file, error.status().message));
  }
}

std::string digest_of(const Tensor& column) {
  if (column.dtype() != DType::string) {
    return sha256_of({static_cast<const char*>(column.data()), column.byte_size()});
  }
  std::string joined;
  for (const std::string& text : column.values<std::string>()) {
    joined += fmt::format("{}:{}", text.size(), text);
  }
  return sha256_of(joined);
}

}  // namespace

Dataset::Dataset(const Bindings& files, const Signature& signature) {
  for (const auto& [key, file, is_bytes] : files) {
    if (is_group_input(key)) refuse(fmt::format("'{}' is not data: train feeds it itself", key));
    const Tensor& column = columns_[key] =
        load_column(file, find_spec(signature, signature.inputs, "input", key));
    if (rows_ != 0 && column.shape()[0] != rows_) {
      refuse(fmt::format("{} has {} rows, but {} has {}", file, column.shape()[0], files[0].file,
                         rows_));
    }
    rows_ = column.shape()[0];
  }
  for (const TensorSpec& spec : signature.inputs) {
    if (columns_.contains(spec.name) || is_group_input(spec.name)) continue;
    refuse(fmt::format("signature '{}' needs data for its input '{}', {}", signature.name,
                       spec.name, type_text(spec)));
  }
}

std::map<std::string, std::string> Dataset::digests() const {
  std::map<std::string, std::string> all;
  for (const auto& [key, column] : columns_) all[key] = digest_of(column);
  return all;
}

NamedTensors Dataset::slice(std::int64_t first, std::int64_t count) const {
  NamedTensors batch;
  for (const auto& [key, column] : columns_) batch[key] = column.rows(first, count);
  return batch;
}

NamedTensors Dataset::gather(std::span<const std::int64_t> rows) const {
  NamedTensors batch;
  for (const auto& [key, column] : columns_) {
    const std::size_t row_bytes = column.byte_size() / rows_;
    const auto* source = static_cast<const std::byte*>(column.data());
    batch[key] =
        Tensor::build(column.dtype(), column.shape().with(0, std::ssize(rows)), [&](void* memory) {
          for (std::size_t i = 0; i < rows.size(); ++i) {
            std::byte* const target = static_cast<std::byte*>(memory) + (i * row_bytes);
            if (column.dtype() == DType::string) {
              std::ranges::copy(column.rows(rows[i], 1).values<std::string>(),
                                reinterpret_cast<std::string*>(target));
            } else {
              std::memcpy(target, source + (rows[i] * row_bytes), row_bytes);
            }
          }
        });
  }
  return batch;
}

}  // namespace troupe::cli
