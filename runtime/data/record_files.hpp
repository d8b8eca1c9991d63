#pragma once

#include <shared_mutex>

#include "runtime/data/data_files.hpp"
#include "runtime/data/row_source.hpp"

// A TFRecord file is a series of records. Each has a length of 8 bytes, a checksum of the length,
// its data, and a checksum of the data.
namespace troupe {

inline constexpr std::int64_t record_header_bytes = 12;

/// Whether `bytes` start with a length and its checksum.
bool is_record_header(std::string_view bytes);

/// The records of TFRecord files, by their numbers over all files.
class RecordFiles {
 public:
  /// Goes through the files once, to find their records. Gzipped ones are unpacked. The index of
  /// all files has about `max_offsets` at most. With more than `max_bytes_to_scan` in all, a file
  /// whose records seem to have one size is only sampled.
  explicit RecordFiles(const std::vector<Shard>& shards, std::int64_t max_offsets = 8 << 20U,
                       std::int64_t max_bytes_to_scan = 256 << 20U);

  std::int64_t count() const { return first_records_.back(); }
  const std::vector<DataFile>& files() const { return files_.files(); }
  /// Checks their checksums. Errors do not say where.
  std::vector<std::string> read(RowNumbers records) const;
  /// As in "a.tfrecord: record 3 at offset 120".
  std::string place_of(std::int64_t record) const;

 private:
  /// The offset of every `stride`th record of a file. The stride doubles while the file is scanned,
  /// as often as it takes to keep the index within its share of the memory.
  struct Index {
    std::vector<std::int64_t> offsets;
    std::int64_t stride = 1;
    std::int64_t count = 0;
    /// The size of each record, in place of `offsets`, if the file was only sampled.
    std::int64_t assumed_size = 0;
    /// Whether a scan has failed to replace that assumption.
    bool is_damaged = false;

    void add(std::int64_t offset, std::size_t most);
  };

  /// The bytes from one offset of an index to the next, and the records to skip in them.
  struct Location {
    FileSet::Range range;
    std::int64_t skipped;
  };

  std::optional<Index> sample(std::size_t file) const;
  Index scan(std::size_t file) const;
  void scan_if_sampled(std::size_t file) const;
  std::vector<std::string> read_by_index(RowNumbers records) const;
  std::size_t file_of(std::int64_t record) const;
  Location locate(std::int64_t record) const;

  FileSet files_;
  std::vector<bool> is_gzipped_;
  double offsets_per_byte_ = 0;
  mutable std::shared_mutex indexes_mutex_;
  mutable std::vector<Index> indexes_;
  /// Of each file, and then the count of all.
  std::vector<std::int64_t> first_records_{0};
};

}  // namespace troupe
