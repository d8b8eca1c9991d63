#include "runtime/data/array_rows.hpp"

#include <cstring>

#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/arrays/arrays.hpp"

namespace troupe {
namespace {

/// Whether rows can be relabelled without guessing: 28 by 28 pixels as 784, or as 28 by 28 by 1,
/// but not channels first as channels last.
bool is_same_layout(std::vector<std::int64_t> stored, std::vector<std::int64_t> wanted) {
  std::erase(stored, 1);
  std::erase(wanted, 1);
  const bool either_is_flat = stored.size() <= 1 || wanted.size() <= 1;
  return stored == wanted ||
         (either_is_flat && Shape(stored).elements() == Shape(wanted).elements());
}

/// The shape that the rows of an array get as those of `spec`.
Shape fitted_row(const Shape& shape, const TensorSpec& spec) {
  require(shape.rank() > 0, "shape {} has no rows", shape);
  const std::vector stored(shape.begin() + 1, shape.end());
  const PartialShape wanted{row_dims(spec)};
  if (wanted.admits(Shape(stored))) return Shape(stored);
  require(std::ranges::count(*wanted.dims, -1) == 0 && is_same_layout(stored, *wanted.dims),
          "expected shape {}, got {}", spec.shape, shape);
  return Shape(*wanted.dims);
}

/// Integers and bools are cast as Keras casts them. Floats for an integer input are more likely to
/// be the wrong file.
Tensor converted(const Tensor& stored, DType dtype) {
  const auto is_whole = [](DType each) { return is_integer(each) || each == DType::boolean; };
  const bool is_cast = is_whole(stored.dtype()) && (is_whole(dtype) || is_floating(dtype));
  return is_cast ? convert_numbers(stored, dtype) : stored.converted(dtype);
}

std::int64_t stored_size(const ArrayHeader& header) {
  return Shape{header.shape.elements(), header.element.byte_size()}.elements();
}

void require_size(std::int64_t actual, const ArrayHeader& header) {
  const std::int64_t declared = stored_size(header);
  if (actual > declared) fail(Code::data_loss, "it is longer than its header says");
  if (actual < declared) {
    fail(Code::data_loss, "it is cut short: it ends at offset {}, not {}", header.offset + actual,
         header.offset + declared);
  }
}

class ArrayRows final : public RowSource {
 public:
  ArrayRows(const std::vector<Shard>& shards, const TensorSpec& spec, std::int64_t& memory_left) {
    Facts& facts = facts_to_fill();
    facts.columns = {{spec.name, spec.dtype}};
    std::vector<DataFile> files;
    for (const Shard& shard : shards) {
      add_header(shard, spec);
      files.push_back(shard.file);
    }
    facts.name = name_of_files(files);
    require(facts.rows > 0, "{}: shape {} has no rows", context(facts.name), headers_[0].shape);

    const std::int64_t bytes = Shape{facts.rows, column().row_bytes()}.elements() +
                               (spec.dtype == DType::string ? facts.stored_bytes : 0);
    const bool fits = bytes + bytes_to_convert() <= memory_left;
    if (fits) memory_left -= bytes;
    loaded_.resize(shards.size());
    std::vector<std::size_t> packed;
    for (std::size_t i = 0; i < shards.size(); ++i) {
      // In Fortran order, a row is spread over the whole file.
      if (fits || headers_[i].is_column_major) {
        load(shards[i], i);
      } else if (shards[i].is_gzipped || shards[i].format == DataFormat::archive) {
        packed.push_back(i);
      } else {
        files[i].start = headers_[i].offset;
        with_context(files[i].name,
                     [&] { require_size(files[i].size - files[i].start, headers_[i]); });
      }
    }
    unpack(shards, packed, files);
    files_.emplace(std::move(files));
  }

 private:
  const DataColumn& column() const { return facts().columns[0]; }

  /// A shard that is converted as it is loaded is in memory twice for a moment.
  std::int64_t bytes_to_convert() const {
    std::int64_t most = 0;
    for (const ArrayHeader& header : headers_) {
      if (header.element.unit != column().dtype) most = std::max(most, stored_size(header));
    }
    return most;
  }

  std::string context(const std::string& file) const {
    return fmt::format("input '{}' from {}", column().input, file);
  }

  void visit(const Shard& shard, ArrayVisitor visitor) const {
    with_context(shard.file.name, [&] {
      visit_array(shard.file.path, shard.name.value_or(column().input), shard.name.has_value(),
                  visitor);
    });
  }

  void add_header(const Shard& shard, const TensorSpec& spec) {
    visit(shard, [&](InputFile&, const ArrayHeader& header) { headers_.push_back(header); });
    const ArrayHeader& header = headers_.back();
    Facts& facts = facts_to_fill();
    with_context(context(shard.file.name), [&] {
      const Shape row = fitted_row(header.shape, spec);
      if (headers_.size() == 1) facts.columns[0].row_shape = row;
      require(row == column().row_shape, "its rows have shape {}, but the first shard's have {}",
              row, column().row_shape);
      // This throws for a dtype that cannot be converted.
      if (header.shape[0] > 0) {
        converted(Tensor::build(header.element.dtype(), {0}, [](void*) {}), spec.dtype);
      }
      // A Shape refuses sizes that could overflow.
      facts.rows = Shape{facts.rows + header.shape[0]}.elements();
      facts.stored_bytes = Shape{facts.stored_bytes + stored_size(header)}.elements();
    });
    first_rows_.push_back(facts.rows);
  }

  void load(const Shard& shard, std::size_t index) {
    Tensor stored;
    visit(shard, [&](InputFile& file, const ArrayHeader& header) {
      stored = read_elements_to_end(file, header);
    });
    if (stored.shape()[0] == 0) return;
    loaded_[index] = with_context(context(shard.file.name), [&] {
      return converted(stored.reshaped(column().shape(headers_[index].shape[0])), column().dtype);
    });
  }

  void unpack(const std::vector<Shard>& shards, const std::vector<std::size_t>& packed,
              std::vector<DataFile>& files) const {
    std::vector<DataFile*> targets;
    std::string arrays = "arrays";
    for (const std::size_t i : packed) {
      targets.push_back(&files[i]);
      arrays += ":" + shards[i].name.value_or(column().input);
    }
    unpack_files(targets, arrays, [&](std::size_t i, ScratchFile& scratch) {
      visit(shards[packed[i]], [&](InputFile& file, const ArrayHeader& header) {
        constexpr std::int64_t piece = 1 << 20U;
        for (std::int64_t left = stored_size(header); left > 0; left -= piece) {
          scratch.append(file.read(std::min(left, piece)));
        }
        file.expect_end();
      });
    });
  }

  std::size_t shard_of(std::int64_t row) const {
    return std::ranges::upper_bound(first_rows_, row) - first_rows_.begin() - 1;
  }

  /// Rows of one format that are to be read from files, and their positions in the batch.
  struct Request {
    ElementFormat format;
    std::vector<FileSet::Range> ranges;
    std::vector<std::int64_t> positions;
  };

  NamedTensors read_rows(RowNumbers rows, Images /*images*/) const override {
    const auto fill = [&](void* batch) {
      std::vector<Request> requests;
      for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
        const std::size_t shard = shard_of(rows[i]);
        const std::int64_t row = rows[i] - first_rows_[shard];
        if (loaded_[shard].dtype() != DType::invalid) {
          copy_rows(loaded_[shard], row, 1, batch, i);
          continue;
        }
        const ElementFormat& format = headers_[shard].element;
        auto request = std::ranges::find(requests, format, &Request::format);
        if (request == requests.end()) request = requests.insert(request, {format});
        const std::int64_t size = column().row_shape.elements() * format.byte_size();
        request->ranges.push_back({shard, row * size, size, nullptr});
        request->positions.push_back(i);
      }
      for (Request& request : requests) read_into(batch, request);
    };
    return {
        {column().input, Tensor::build(column().dtype, column().shape(std::ssize(rows)), fill)}};
  }

  void read_into(void* batch, Request& request) const {
    std::vector<FileSet::Range>& ranges = request.ranges;
    const std::int64_t count = std::ssize(ranges);
    const auto read = [&](void* memory, bool is_batch) {
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t position = is_batch ? request.positions[i] : i;
        ranges[i].target = static_cast<char*>(memory) + (position * ranges[i].size);
      }
      files_->read(ranges);
    };
    if (request.format == ElementFormat{column().dtype} && column().dtype != DType::boolean) {
      return read(batch, true);
    }
    // The decoder asks for all bytes in one call.
    const auto read_all = [&](void* memory, std::size_t bytes) {
      read(memory, false);
      return bytes;
    };
    InputFile stored(InputFile::Source{read_all, SIZE_MAX});
    const Tensor rows =
        converted(read_elements(stored, {request.format, column().shape(count)}), column().dtype);
    for (std::int64_t i = 0; i < count; ++i) copy_rows(rows, i, 1, batch, request.positions[i]);
  }

  std::string place_of(std::int64_t row) const override {
    const std::size_t shard = shard_of(row);
    return fmt::format("{}: row {}", context(files_->files()[shard].name),
                       row - first_rows_[shard]);
  }

  std::vector<ArrayHeader> headers_;
  /// Of each shard, and then the count of all.
  std::vector<std::int64_t> first_rows_{0};
  /// The shards that are in memory.
  std::vector<Tensor> loaded_;
  /// The elements of the others.
  std::optional<FileSet> files_;
};

}  // namespace

std::unique_ptr<const RowSource> array_rows(const std::vector<Shard>& shards,
                                            const TensorSpec& spec, std::int64_t& memory_left) {
  return std::make_unique<ArrayRows>(shards, spec, memory_left);
}

}  // namespace troupe
