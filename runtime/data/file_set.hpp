#pragma once

#include <span>
#include <vector>

#include "runtime/data/scratch_file.hpp"

namespace troupe {

/// Bytes that can be read at random: those of a file, or a part of a scratch file.
struct DataFile {
  /// As the user knows it.
  std::string name;
  /// Where to open the file. A pipe's is that of its copy.
  std::string path;
  ScratchFile::Ptr scratch;
  std::int64_t start = 0;
  std::int64_t size = 0;
  /// Changes if the file is written or replaced.
  std::string version;

  /// Throws unless `path` is a regular file that can be read.
  static DataFile at(const std::string& path);
};

/// As in "a.npy and 3 more".
std::string name_of_files(std::span<const DataFile> files);

/// Replaces each of `files` by what `unpack` appends for it to one shared scratch file. `variant`
/// tells apart the ways to unpack the same files.
void unpack_files(std::span<DataFile* const> files, std::string_view variant,
                  FunctionRef<void(std::size_t index, ScratchFile&)> unpack);

/// Reads ranges of any number of files, from any thread. All sets together keep at most a quarter
/// of the process's descriptors open. Nothing is mapped, so the data stays out of its memory.
class FileSet {
 public:
  struct Range {
    std::size_t file;
    std::int64_t offset;
    std::int64_t size;
    char* target;
  };

  explicit FileSet(std::vector<DataFile> files);
  FileSet(const FileSet&) = delete;
  FileSet& operator=(const FileSet&) = delete;
  ~FileSet();

  const std::vector<DataFile>& files() const { return files_; }
  /// Asks the disk for all ranges before it waits for any. Errors do not name the file.
  void read(std::span<const Range> ranges) const;
  /// Reads one range, and has the disk fetch the `ahead` bytes that follow.
  void read_in_order(const Range& range, std::int64_t ahead) const;

 private:
  std::shared_ptr<const UniqueFd> descriptor(std::size_t file) const;

  std::vector<DataFile> files_;
};

}  // namespace troupe
