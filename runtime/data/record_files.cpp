#include "runtime/data/record_files.hpp"

#include <cstring>

#include "messages/support/fail.hpp"
#include "runtime/data/in_parallel.hpp"
#include "runtime/formats/checkpoint/checksum.hpp"
#include "runtime/formats/io/input_file.hpp"

namespace troupe {
namespace {

constexpr std::int64_t checksum_bytes = 4;
constexpr std::int64_t record_overhead = record_header_bytes + checksum_bytes;

/// Whether the last four bytes are the checksum of the others.
bool is_intact(std::string_view bytes) {
  const std::size_t size = bytes.size() - checksum_bytes;
  std::uint32_t stored = 0;
  std::memcpy(&stored, bytes.data() + size, sizeof stored);
  return Checksum().add(bytes.data(), size).masked() == stored;
}

[[noreturn]] void fail_as_truncated() {
  fail(Code::data_loss, "it is cut short by the end of the file");
}

/// The size of the record that `bytes` start with, including its header and its checksum.
std::int64_t record_size(std::string_view bytes) {
  if (std::ssize(bytes) < record_header_bytes) fail_as_truncated();
  if (!is_record_header(bytes))
    fail(Code::data_loss, "it is damaged: its length fails its checksum");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  if (length > INT32_MAX) fail(Code::resource_exhausted, "it is larger than 2 GiB");
  return static_cast<std::int64_t>(length) + record_overhead;
}

/// The data of a whole record.
std::string_view checked_data(std::string_view record) {
  if (!is_intact(record.substr(record_header_bytes))) {
    fail(Code::data_loss, "it is damaged: its data fails its checksum");
  }
  return record.substr(record_header_bytes, record.size() - record_overhead);
}

std::string_view take_record(std::string_view& bytes) {
  const std::int64_t size = record_size(bytes);
  if (size > std::ssize(bytes)) fail_as_truncated();
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

std::string record_place(const DataFile& file, bool is_gzipped, std::int64_t record,
                         std::int64_t offset) {
  return fmt::format("{}: record {} at offset {}{}", file.name, record, offset,
                     is_gzipped ? " of the uncompressed data" : "");
}

/// It goes record by record, so that an error can say how far the file is good.
void unpack_records(const DataFile& file, ScratchFile& scratch) {
  std::int64_t count = 0;
  std::int64_t offset = 0;
  try {
    InputFile input(file.path);
    for (std::string record; !(record = input.read_some(record_header_bytes)).empty(); ++count) {
      record += input.read(record_size(record) - record_header_bytes);
      checked_data(record);
      scratch.append(record);
      offset += std::ssize(record);
    }
  } catch (const Error& error) {
    const bool is_about_room = error.code() == Code::resource_exhausted;
    rethrow_with_context(is_about_room ? file.name : record_place(file, true, count, offset));
  }
}

std::vector<DataFile> unpacked_records(const std::vector<Shard>& shards) {
  std::vector<DataFile> files(shards.size());
  std::vector<DataFile*> gzipped;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    files[i] = shards[i].file;
    if (shards[i].is_gzipped) gzipped.push_back(&files[i]);
  }
  unpack_files(gzipped, "records",
               [&](std::size_t i, ScratchFile& scratch) { unpack_records(*gzipped[i], scratch); });
  return files;
}

}  // namespace

bool is_record_header(std::string_view bytes) {
  return std::ssize(bytes) >= record_header_bytes &&
         is_intact(bytes.substr(0, record_header_bytes));
}

RecordFiles::RecordFiles(const std::vector<Shard>& shards, std::int64_t max_offsets,
                         std::int64_t max_bytes_to_scan)
    : files_(unpacked_records(shards)), indexes_(shards.size()) {
  std::int64_t total_bytes = 1;
  for (const DataFile& file : files()) total_bytes += file.size;
  for (const Shard& shard : shards) is_gzipped_.push_back(shard.is_gzipped);
  offsets_per_byte_ = static_cast<double>(max_offsets) / static_cast<double>(total_bytes);
  // The threads mostly wait for the disk, so their number is not that of the cores.
  in_parallel(std::ssize(shards), 8, [&](std::int64_t file) {
    const std::optional sampled = total_bytes > max_bytes_to_scan ? sample(file) : std::nullopt;
    indexes_[file] = sampled ? *sampled : scan(file);
  });
  for (const Index& index : indexes_) first_records_.push_back(count() + index.count);
}

/// Records of one size need no index. A record of another size would shift all later ones, so that
/// their headers would not be where this looks for them.
std::optional<RecordFiles::Index> RecordFiles::sample(std::size_t file) const {
  constexpr std::int64_t samples = 32;
  const std::int64_t end = files()[file].size;
  std::optional<Index> index;
  // The scan says what is wrong with a file.
  catch_status([&] {
    std::string first(record_header_bytes, '\0');
    files_.read_in_order({file, 0, record_header_bytes, first.data()}, 0);
    const std::int64_t size = record_size(first);
    if (end % size != 0) return;
    const std::int64_t count = end / size;
    std::vector headers(samples, first);
    std::vector<FileSet::Range> ranges;
    for (std::int64_t i = 0; i < samples; ++i) {
      const std::int64_t record = (count - 1) * (i + 1) / samples;
      ranges.push_back({file, record * size, record_header_bytes, headers[i].data()});
    }
    files_.read(ranges);
    if (std::ranges::count(headers, first) == samples) {
      index = Index{.count = count, .assumed_size = size};
    }
  });
  return index;
}

void RecordFiles::Index::add(std::int64_t offset, std::size_t most) {
  if (count++ % stride != 0) return;
  // `most` is even, so this record is on the doubled stride too.
  if (offsets.size() == most) {
    for (std::size_t i = 0; i < most / 2; ++i) offsets[i] = offsets[2 * i];
    offsets.resize(most / 2);
    stride *= 2;
  }
  offsets.push_back(offset);
}

// Small records are read in blocks, and so are checked for free. Of large ones, only the header is.
RecordFiles::Index RecordFiles::scan(std::size_t file) const {
  constexpr std::int64_t block_bytes = 256 << 10U;
  constexpr std::int64_t large_record_bytes = 64 << 10U;
  const std::int64_t end = files()[file].size;
  const std::size_t most_offsets =
      2 + (2 * static_cast<std::size_t>(static_cast<double>(end) * offsets_per_byte_ / 2));
  std::string block(std::min(block_bytes, end), '\0');
  std::string_view unread;
  Index index;
  std::int64_t offset = 0;
  const auto refill = [&](std::int64_t bytes) {
    const std::int64_t size = std::min(bytes, end - offset);
    files_.read_in_order({file, offset, size, block.data()}, size == block_bytes ? 8 * size : 0);
    unread = std::string_view(block).substr(0, size);
  };
  try {
    for (std::int64_t size = 0; offset < end; offset += size) {
      if (std::ssize(unread) < record_header_bytes) refill(record_header_bytes);
      size = record_size(unread);
      if (size > end - offset) fail_as_truncated();
      if (size > std::ssize(unread) && size < large_record_bytes) refill(block_bytes);
      if (size <= std::ssize(unread)) checked_data(unread.substr(0, size));
      unread.remove_prefix(std::min(size, std::ssize(unread)));
      index.add(offset, most_offsets);
    }
  } catch (const Error&) {
    rethrow_with_context(record_place(files()[file], is_gzipped_[file], index.count, offset));
  }
  index.offsets.shrink_to_fit();
  return index;
}

/// Sizes that differ can cancel out between two samples.
void RecordFiles::scan_if_sampled(std::size_t file) const {
  const std::scoped_lock lock(indexes_mutex_);
  Index& index = indexes_[file];
  if (index.assumed_size == 0 || index.is_damaged) return;
  Index scanned;
  index.is_damaged = !catch_status([&] { scanned = scan(file); }).ok();
  if (index.is_damaged) return;
  if (scanned.count != index.count) {
    fail(Code::data_loss,
         "the file seemed to have {} records of one size, but has {}; write them in another order",
         index.count, scanned.count);
  }
  index = std::move(scanned);
}

std::size_t RecordFiles::file_of(std::int64_t record) const {
  return std::ranges::upper_bound(first_records_, record) - first_records_.begin() - 1;
}

RecordFiles::Location RecordFiles::locate(std::int64_t record) const {
  const std::size_t file = file_of(record);
  const Index& index = indexes_[file];
  const std::int64_t within = record - first_records_[file];
  if (const std::int64_t size = index.assumed_size; size > 0) {
    return {{file, within * size, size, nullptr}, 0};
  }
  const std::size_t entry = within / index.stride;
  const std::int64_t end =
      entry + 1 < index.offsets.size() ? index.offsets[entry + 1] : files()[file].size;
  return {{file, index.offsets[entry], end - index.offsets[entry], nullptr}, within % index.stride};
}

std::vector<std::string> RecordFiles::read(RowNumbers records) const {
  try {
    return read_by_index(records);
  } catch (const Error&) {
    // Only the files of the records that fail are scanned.
    for (const std::int64_t& record : records) {
      if (!catch_status([&] { read_by_index({&record, 1}); }).ok())
        scan_if_sampled(file_of(record));
    }
  }
  return read_by_index(records);
}

std::vector<std::string> RecordFiles::read_by_index(RowNumbers records) const {
  const std::shared_lock lock(indexes_mutex_);
  constexpr std::int64_t max_bytes_at_once = 8 << 20U;
  std::vector<std::string> data;
  data.reserve(records.size());
  while (data.size() < records.size()) {
    std::vector<FileSet::Range> ranges;
    // For each record, its range and the records before it there.
    std::vector<std::pair<std::size_t, std::int64_t>> places;
    std::int64_t bytes = 0;
    for (std::size_t i = data.size(); i < records.size() && bytes < max_bytes_at_once; ++i) {
      const auto [range, skipped] = locate(records[i]);
      if (ranges.empty() || ranges.back().file != range.file ||
          ranges.back().offset != range.offset) {
        ranges.push_back(range);
        bytes += range.size;
      }
      places.emplace_back(ranges.size() - 1, skipped);
    }
    // A tensor's memory is not zeroed first.
    const Tensor buffer = Tensor::build(DType::uint8, {bytes}, [&](void* memory) {
      char* next = static_cast<char*>(memory);
      for (FileSet::Range& range : ranges) range.target = std::exchange(next, next + range.size);
      files_.read(ranges);
    });
    for (const auto& [range, skipped] : places) {
      std::string_view rest(ranges[range].target, ranges[range].size);
      for (std::int64_t i = 0; i < skipped; ++i) take_record(rest);
      data.emplace_back(checked_data(take_record(rest)));
      if (!rest.empty() && indexes_[ranges[range].file].assumed_size > 0) {
        fail(Code::data_loss, "it is shorter than the records around it");
      }
    }
  }
  return data;
}

std::string RecordFiles::place_of(std::int64_t record) const {
  const std::shared_lock lock(indexes_mutex_);
  const Location location = locate(record);
  const std::size_t file = location.range.file;
  std::int64_t offset = location.range.offset;
  std::int64_t reached = record - location.skipped;
  // If a header on the way is damaged, that is the place.
  catch_status([&] {
    for (std::string header(record_header_bytes, '\0'); reached < record; ++reached) {
      files_.read_in_order({file, offset, record_header_bytes, header.data()}, 0);
      offset += record_size(header);
    }
  });
  return record_place(files()[file], is_gzipped_[file], reached - first_records_[file], offset);
}

}  // namespace troupe
