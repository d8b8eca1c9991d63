#pragma once

#include <memory>
#include <string>

#include "messages/support/function_ref.hpp"
#include "messages/support/unique_fd.hpp"

namespace troupe {

/// A temporary file in $TMPDIR or /var/tmp, for data that cannot be read at random where it is.
class ScratchFile {
 public:
  using Ptr = std::shared_ptr<const ScratchFile>;
  using Fill = FunctionRef<void(ScratchFile&)>;

  /// A file that only this process has. If the folder cannot be written, it is in memory.
  static Ptr make(Fill fill);
  /// A file for all of this user's processes that ask for `key`, a digest of what it holds. The
  /// first fills it while the others wait, and the last removes it.
  static Ptr share(const std::string& key, Fill fill);

  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  void append(std::string_view bytes);
  /// The bytes that have been appended.
  std::int64_t size() const { return size_; }
  const UniqueFd& descriptor() const { return file_; }

 private:
  void flush();
  bool fill_or_await(const std::string& key, Fill fill);

  UniqueFd file_;
  /// Only a shared file has one.
  std::string path_;
  std::string buffer_;
  std::int64_t size_ = 0;
  /// Why the file is in memory, if it is.
  std::string why_in_memory_;
};

}  // namespace troupe
