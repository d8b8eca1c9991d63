#include "runtime/formats/durable_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "messages/fail.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

void check(bool has_worked, const fs::path& path, std::string_view action) {
  if (!has_worked) at(path.native(), [&] { fail_with_errno(action); });
}

}  // namespace

Descriptor open_entry(const fs::path& path, int flags) {
  Descriptor opened(open(path.c_str(), flags | O_CLOEXEC, DEFFILEMODE));
  check(static_cast<bool>(opened), path, "open it");
  return opened;
}

void write_file(const fs::path& file, const std::vector<std::string_view>& pieces) {
  const Descriptor output = open_entry(file, O_WRONLY | O_CREAT | O_TRUNC);
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t count = ::write(output.get(), rest.data(), rest.size());
      check(count >= 0 || errno == EINTR, file, "write it");
      if (count > 0) rest.remove_prefix(count);
    }
  }
  check(fsync(output.get()) == 0, file, "write it");
}

void sync_folder(const fs::path& folder) {
  const Descriptor opened = open_entry(folder, O_RDONLY | O_DIRECTORY);
  check(fsync(opened.get()) == 0, folder, "write it");
}

bool make_folder(const fs::path& folder) {
  std::error_code unreadable;
  if (fs::is_directory(folder, unreadable)) return false;
  const fs::path parent = fs::absolute(folder).parent_path();
  make_folder(parent);
  // "a/" is there once its parent "a" is.
  if (mkdir(folder.c_str(), ACCESSPERMS) != 0) {
    if (errno != EEXIST) check(false, folder, "create it");
    require(fs::is_directory(folder, unreadable), "{} is not a folder", folder.native());
  }
  sync_folder(parent);
  return true;
}

void move_entry(const fs::path& from, const fs::path& to) {
  check(std::rename(from.c_str(), to.c_str()) == 0, to, "create it");
  sync_folder(to.parent_path());
}

bool exchange_entries(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) != 0) {
    check(errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP, to, "replace it");
    return false;
  }
  sync_folder(to.parent_path());
  return true;
}

}  // namespace troupe
