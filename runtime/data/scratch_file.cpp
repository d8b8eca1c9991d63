#include "runtime/data/scratch_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <chrono>
#include <thread>

#include "messages/support/cgroup_limits.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/io/input_file.hpp"

// The process that fills a shared file holds an exclusive lock on it, and its readers hold shared
// locks. So a file without a lock was left by a process that was killed.
namespace troupe {
namespace {

/// /tmp is often in memory.
std::filesystem::path scratch_folder() {
  const char* folder = secure_getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/var/tmp";
}

std::string scratch_prefix() {
  return fmt::format("troupe-data-{}-", geteuid());
}

/// Nothing, unless it is a regular file that no other user can read or write.
UniqueFd open_own_file(const std::filesystem::path& path, int flags) {
  UniqueFd file(open(path.c_str(), flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
  struct stat info{};
  const bool is_own = file && fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode) &&
                      info.st_uid == geteuid() && (info.st_mode & 0077U) == 0;
  return is_own ? std::move(file) : UniqueFd();
}

void remove_if_unused(const UniqueFd& file, const std::filesystem::path& path) {
  struct stat info{};
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 && fstat(file.get(), &info) == 0 &&
      info.st_nlink > 0) {
    unlink(path.c_str());
  }
}

void remove_leftovers(const std::filesystem::path& except) {
  const std::string prefix = scratch_prefix();
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(except.parent_path(), unreadable)) {
    const std::filesystem::path& path = entry.path();
    if (path == except || !path.filename().native().starts_with(prefix)) continue;
    // An empty one may be about to be locked.
    const UniqueFd file = open_own_file(path, 0);
    if (file && size_of_file(file) > 0) remove_if_unused(file, path);
  }
}

bool ends_with_key(const UniqueFd& file, const std::string& key) {
  const std::int64_t start = size_of_file(file) - std::ssize(key);
  std::string end(key.size(), '\0');
  if (start >= 0) read_at(file, start, end.data(), end.size());
  return end == key;
}

}  // namespace

ScratchFile::Ptr ScratchFile::make(Fill fill) {
  const auto scratch = std::make_shared<ScratchFile>();
  std::string path = scratch_folder() / (scratch_prefix() + "XXXXXX");
  scratch->file_ = UniqueFd(mkostemp(path.data(), O_CLOEXEC));
  if (scratch->file_) {
    unlink(path.c_str());
  } else {
    scratch->why_in_memory_ = std::generic_category().message(errno);
    scratch->file_ = UniqueFd(memfd_create("troupe-data", MFD_CLOEXEC), "create a temporary file");
  }
  fill(*scratch);
  scratch->flush();
  return scratch;
}

ScratchFile::Ptr ScratchFile::share(const std::string& key, Fill fill) {
  const auto scratch = std::make_shared<ScratchFile>();
  scratch->path_ = scratch_folder() / (scratch_prefix() + key);
  remove_leftovers(scratch->path_);
  scratch->file_ = open_own_file(scratch->path_, O_CREAT);
  return scratch->file_ && scratch->fill_or_await(key, fill) ? scratch : make(fill);
}

/// Gives up if there are no locks, or if the process that fills the file stalls.
bool ScratchFile::fill_or_await(const std::string& key, Fill fill) {
  using namespace std::chrono_literals;
  std::int64_t seen = -1;
  std::chrono::steady_clock::time_point deadline;
  while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return false;
    if (flock(file_.get(), LOCK_SH | LOCK_NB) == 0 && ends_with_key(file_, key)) {
      size_ = size_of_file(file_) - std::ssize(key);
      return true;
    }
    flock(file_.get(), LOCK_UN);
    const auto now = std::chrono::steady_clock::now();
    if (const std::int64_t size = size_of_file(file_); std::exchange(seen, size) != size) {
      deadline = now + 30s;
    }
    if (now > deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  if (ftruncate(file_.get(), 0) != 0 || lseek(file_.get(), 0, SEEK_SET) != 0) return false;
  fill(*this);
  buffer_ += key;
  flush();
  flock(file_.get(), LOCK_SH | LOCK_NB);
  return true;
}

ScratchFile::~ScratchFile() {
  if (file_ && !path_.empty()) remove_if_unused(file_, path_);
}

void ScratchFile::append(std::string_view bytes) {
  buffer_ += bytes;
  size_ += std::ssize(bytes);
  if (buffer_.size() >= std::size_t{1} << 20U) flush();
}

void ScratchFile::flush() {
  const auto refuse = [](const std::string& why) {
    fail(Code::resource_exhausted,
         "cannot unpack it into {}: {}; set TMPDIR to a folder with room, or use unpacked files",
         scratch_folder().native(), why);
  };
  if (!why_in_memory_.empty() && std::cmp_greater(size_, usable_memory() / 2))
    refuse(why_in_memory_);
  for (std::string_view rest = buffer_; !rest.empty();) {
    const ssize_t written = write(file_.get(), rest.data(), rest.size());
    if (written < 0) refuse(std::generic_category().message(errno));
    rest.remove_prefix(written);
  }
  buffer_.clear();
}

}  // namespace troupe
