#include "troupe/dataset.hpp"

#include "messages/support/fail.hpp"
#include "runtime/data/data_files.hpp"
#include "runtime/data/digests.hpp"
#include "runtime/data/sources.hpp"

namespace troupe {
namespace {

std::int64_t decoded_bytes(const RowSource::Facts& facts) {
  std::int64_t bytes = 0;
  for (const DataColumn& column : facts.columns) {
    bytes += Shape{facts.rows, column.row_bytes()}.elements();
    if (column.dtype == DType::string) bytes += facts.stored_bytes;
  }
  return bytes;
}

/// All rows, in pieces. That needs no second copy of them.
class DecodedRows {
 public:
  explicit DecodedRows(const RowSource& source)
      : source_(&source), piece_rows_(std::max<std::int64_t>(source.rows_per_piece(), 16)) {
    const std::int64_t rows = source.facts().rows;
    for (std::int64_t first = 0; first < rows; first += piece_rows_) {
      const std::vector piece = row_range(first, std::min(piece_rows_, rows - first));
      for (const auto& [input, values] : source.read(piece, Images::decoded)) {
        pieces_[input].push_back(values);
      }
    }
  }

  NamedTensors read(RowNumbers rows) const {
    NamedTensors batch;
    for (const DataColumn& column : source_->facts().columns) {
      const std::vector<Tensor>& pieces = pieces_.at(column.input);
      const auto fill = [&](void* memory) {
        for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
          copy_rows(pieces[rows[i] / piece_rows_], rows[i] % piece_rows_, 1, memory, i);
        }
      };
      batch[column.input] = Tensor::build(column.dtype, column.shape(std::ssize(rows)), fill);
    }
    return batch;
  }

 private:
  const RowSource* source_;
  std::int64_t piece_rows_;
  std::map<std::string, std::vector<Tensor>> pieces_;
};

}  // namespace

struct Dataset::Contents : OpenedSources {
  /// For each source, if it is small.
  std::vector<std::optional<DecodedRows>> decoded;
  std::vector<std::string> classes;
};

Dataset::Dataset(const std::vector<DataSource>& sources, const Signature& signature,
                 const DatasetOptions& options) {
  Contents contents{open_sources(sources, signature, options)};
  const RowSource::Facts& first = contents.sources[0]->facts();
  for (const auto& source : contents.sources) {
    const RowSource::Facts& facts = source->facts();
    require(facts.rows == first.rows,
            "input '{}' from {} has {} rows, but input '{}' from {} has {}", first.columns[0].input,
            first.name, first.rows, facts.columns[0].input, facts.name, facts.rows);
    if (contents.classes.empty()) contents.classes = facts.classes;
  }
  contents.decoded.resize(contents.sources.size());
  for (std::size_t i = contents.arrays; i < contents.sources.size(); ++i) {
    const RowSource& source = *contents.sources[i];
    const RowSource::Facts& facts = source.facts();
    const std::int64_t bytes = decoded_bytes(facts);
    // Decoding much to keep little would delay the first step. Images take the longest.
    const bool has_images = std::ranges::any_of(facts.columns, &DataColumn::is_image);
    if (std::max(bytes, facts.stored_bytes / (has_images ? 1 : 4)) > contents.memory_left) continue;
    contents.memory_left -= bytes;
    contents.decoded[i].emplace(source);
  }
  contents_ = std::make_shared<const Contents>(std::move(contents));
}

std::int64_t Dataset::rows() const {
  return contents_->sources[0]->facts().rows;
}

const std::vector<std::string>& Dataset::classes() const {
  return contents_->classes;
}

bool Dataset::is_from_pipe() const {
  return contents_->has_pipe;
}

NamedTensors Dataset::gather(std::span<const std::int64_t> rows) const {
  const std::int64_t count = this->rows();
  for (const std::int64_t row : rows) {
    require(row >= 0 && row < count, "row {} is not in [0, {})", row, count);
  }
  NamedTensors batch;
  for (std::size_t i = 0; i < contents_->sources.size(); ++i) {
    const std::optional<DecodedRows>& decoded = contents_->decoded[i];
    batch.merge(decoded ? decoded->read(rows) : contents_->sources[i]->read(rows, Images::decoded));
  }
  return batch;
}

NamedTensors Dataset::slice(std::int64_t first, std::int64_t count) const {
  require(first >= 0 && count >= 0 && count <= rows() - first,
          "{} rows from row {} on are not within the {} rows", count, first, rows());
  return gather(row_range(first, count));
}

std::map<std::string, std::string> Dataset::digests() const {
  return quick_digests(contents_->sources);
}

std::map<std::string, std::string> Dataset::full_digests() const {
  return digests_of_all_rows(contents_->sources);
}

std::vector<std::string> data_paths(const std::string& path) {
  return DataPath(path).files;
}

}  // namespace troupe
