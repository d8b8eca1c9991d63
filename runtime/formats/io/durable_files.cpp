#include "runtime/formats/io/durable_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "devices/ops/support/cancellation.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

void check(bool has_worked, const fs::path& path, std::string_view action) {
  if (!has_worked) with_context(path.native(), [&] { fail_with_errno(action); });
}

}  // namespace

UniqueFd open_path(const fs::path& path, int flags) {
  UniqueFd opened(open(path.c_str(), flags | O_CLOEXEC, DEFFILEMODE));
  check(static_cast<bool>(opened), path, "open it");
  return opened;
}

bool path_exists(const fs::path& path) {
  const bool is_found = access(path.c_str(), F_OK) == 0;
  check(is_found || errno == ENOENT || errno == ENOTDIR, path, "reach it");
  return is_found;
}

std::vector<fs::path> names_in(const fs::path& folder) {
  std::vector<fs::path> names;
  if (!path_exists(folder)) return names;
  std::error_code error;
  for (const fs::path& entry : fs::directory_iterator(folder, error)) {
    names.push_back(entry.filename());
  }
  errno = error.value();
  check(!error || errno == ENOENT, folder, "list it");
  return names;
}

void reserve_file(const fs::path& file, std::size_t bytes) {
  const UniqueFd output = open_path(file, O_RDWR | O_CREAT | O_TRUNC);
  errno = posix_fallocate(output.get(), 0, static_cast<off_t>(bytes));
  if (errno != 0) fail_with_errno(fmt::format("reserve {} bytes", bytes));
}

void write_file(const fs::path& file, const std::vector<std::string_view>& pieces) {
  const UniqueFd output = open_path(file, O_WRONLY | O_CREAT | O_TRUNC);
  constexpr std::size_t chunk_bytes = 8 << 20;
  std::size_t unsent = 0;
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      check_cancelled();
      const ssize_t count = ::write(output.get(), rest.data(), std::min(rest.size(), chunk_bytes));
      check(count >= 0 || errno == EINTR, file, "write it");
      if (count < 0) continue;
      rest.remove_prefix(count);
      unsent += count;
      if (unsent < chunk_bytes) continue;
      // The disk works while the next chunk is copied. Its errors reach fsync.
      sync_file_range(output.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
      unsent = 0;
    }
  }
  check(fsync(output.get()) == 0, file, "write it");
}

void sync_folder(const fs::path& folder) {
  const UniqueFd opened = open_path(folder, O_RDONLY | O_DIRECTORY);
  check(fsync(opened.get()) == 0, folder, "write it");
}

bool make_folder(const fs::path& folder) {
  std::error_code unreadable;
  if (fs::is_directory(folder, unreadable)) return false;
  const fs::path parent = fs::absolute(folder).parent_path();
  make_folder(parent);
  // "a/" exists once its parent "a" does.
  if (mkdir(folder.c_str(), ACCESSPERMS) != 0) {
    if (errno != EEXIST) check(false, folder, "create it");
    require(fs::is_directory(folder, unreadable), "{} is not a folder", folder.native());
  }
  sync_folder(parent);
  return true;
}

void move_path(const fs::path& from, const fs::path& to) {
  check(std::rename(from.c_str(), to.c_str()) == 0, to, "create it");
  sync_folder(to.parent_path());
}

bool exchange_paths(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) != 0) {
    check(errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP || errno == EXDEV, to,
          "replace it");
    return false;
  }
  sync_folder(to.parent_path());
  return true;
}

StagingFolder::StagingFolder(const fs::path& parent) : path_(parent / name) {
  check(mkdir(path_.c_str(), S_IRWXU) == 0 || errno == EEXIST, path_, "create it");
  if (!is_directory(fs::symlink_status(path_))) {
    fail(Code::failed_precondition, "{} is in the way", path_.native());
  }
  clear();
}

StagingFolder::~StagingFolder() {
  catch_status([this] { clear(); });
  if (!stays_) rmdir(path_.c_str());
}

fs::path StagingFolder::make_subfolder(const fs::path& relative) const {
  fs::path folder = path_;
  for (const fs::path& part : relative) {
    folder /= part;
    check(mkdir(folder.c_str(), ACCESSPERMS) == 0 || errno == EEXIST, folder, "create it");
  }
  return folder;
}

void StagingFolder::discard(const fs::path& file) const {
  const fs::path discarded = path_ / "discarded";
  if (std::rename(file.c_str(), discarded.c_str()) == 0) unlink(discarded.c_str());
}

void StagingFolder::clear() const {
  std::error_code stays;
  for (const fs::path& entry : names_in(path_)) fs::remove_all(path_ / entry, stays);
}

}  // namespace troupe
