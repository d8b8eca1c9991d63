#include "runtime/data/file_set.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <mutex>

#include "messages/support/lru_cache.hpp"
#include "runtime/data/sha256.hpp"
#include "runtime/formats/io/input_file.hpp"

namespace troupe {
namespace {

/// Network file systems do not keep the numbers of inodes stable.
std::string version_of(const UniqueFd& file) {
  struct stat info{};
  if (fstat(file.get(), &info) != 0) fail_with_errno("read it");
  return fmt::format("{} {}.{}", info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

struct OpenFiles {
  static OpenFiles& of_process() {
    // It is never destroyed, because a static Dataset could outlive it.
    static OpenFiles& files = *std::make_unique<OpenFiles>().release();
    return files;
  }

  static std::size_t capacity() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<rlim_t>(limit.rlim_cur / 4, 1, 16384);
  }

  std::mutex mutex;
  LruCache<const DataFile*, std::shared_ptr<const UniqueFd>> cache{capacity()};
};

bool continues(const FileSet::Range& first, const FileSet::Range& second) {
  return second.file == first.file && second.offset == first.offset + first.size &&
         second.target == first.target + first.size;
}

}  // namespace

DataFile DataFile::at(const std::string& path) {
  const UniqueFd file = open_regular_file(path);
  return {.name = path, .path = path, .size = size_of_file(file), .version = version_of(file)};
}

std::string name_of_files(std::span<const DataFile> files) {
  return files[0].name + (files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "");
}

void unpack_files(std::span<DataFile* const> files, std::string_view variant,
                  FunctionRef<void(std::size_t index, ScratchFile&)> unpack) {
  if (files.empty()) return;
  // The scratch file ends with a table of where each part ends.
  std::vector<std::int64_t> ends(files.size());
  const std::size_t table_bytes = ends.size() * sizeof(std::int64_t);
  const auto fill = [&](ScratchFile& scratch) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      unpack(i, scratch);
      ends[i] = scratch.size();
    }
    scratch.append({reinterpret_cast<const char*>(ends.data()), table_bytes});
  };
  Sha256 key;
  key.add(variant);
  for (const DataFile* file : files) {
    std::error_code is_pipe;
    key.add(fmt::format("\n{} {}", std::filesystem::canonical(file->path, is_pipe).native(),
                        file->version));
  }
  const bool has_pipe = std::ranges::any_of(files, [](auto* file) { return !!file->scratch; });
  const ScratchFile::Ptr scratch =
      has_pipe ? ScratchFile::make(fill) : ScratchFile::share(key.finish(), fill);
  read_at(scratch->descriptor(), scratch->size() - table_bytes, ends.data(), table_bytes);
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::int64_t start = i == 0 ? 0 : ends[i - 1];
    *files[i] = {
        .name = files[i]->name, .scratch = scratch, .start = start, .size = ends[i] - start};
  }
}

FileSet::FileSet(std::vector<DataFile> files) : files_(std::move(files)) {}

FileSet::~FileSet() {
  OpenFiles& open = OpenFiles::of_process();
  const std::scoped_lock lock(open.mutex);
  for (const DataFile& file : files_) open.cache.erase(&file);
}

std::shared_ptr<const UniqueFd> FileSet::descriptor(std::size_t file) const {
  const DataFile& wanted = files_[file];
  if (wanted.scratch) return {wanted.scratch, &wanted.scratch->descriptor()};
  OpenFiles& open = OpenFiles::of_process();
  {
    const std::scoped_lock lock(open.mutex);
    if (const auto* found = open.cache.find(&wanted)) return *found;
  }
  auto opened = std::make_shared<const UniqueFd>(open_regular_file(wanted.path));
  if (version_of(*opened) != wanted.version) {
    fail(Code::data_loss, "the file has changed since it was first read");
  }
  // The rows beside a shuffled row are those of other workers, or of much later steps.
  posix_fadvise(opened->get(), 0, 0, POSIX_FADV_RANDOM);
  const std::scoped_lock lock(open.mutex);
  open.cache.insert(&wanted, opened);
  return opened;
}

void FileSet::read(std::span<const Range> ranges) const {
  std::vector<Range> uncached;
  for (std::size_t next = 0; next < ranges.size();) {
    Range range = ranges[next++];
    while (next < ranges.size() && continues(range, ranges[next]))
      range.size += ranges[next++].size;
    const auto file = descriptor(range.file);
    const std::int64_t offset = files_[range.file].start + range.offset;
    const iovec target{range.target, static_cast<std::size_t>(range.size)};
    if (preadv2(file->get(), &target, 1, offset, RWF_NOWAIT) == range.size) continue;
    posix_fadvise(file->get(), offset, range.size, POSIX_FADV_WILLNEED);
    uncached.push_back(range);
  }
  for (const Range& range : uncached) read_in_order(range, 0);
}

void FileSet::read_in_order(const Range& range, std::int64_t ahead) const {
  const auto file = descriptor(range.file);
  const std::int64_t offset = files_[range.file].start + range.offset;
  if (ahead > 0) posix_fadvise(file->get(), offset + range.size, ahead, POSIX_FADV_WILLNEED);
  read_at(*file, offset, range.target, range.size);
}

}  // namespace troupe
