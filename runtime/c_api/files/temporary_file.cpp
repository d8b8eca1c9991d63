#include "runtime/c_api/files/temporary_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"
#include "messages/support/unique_fd.hpp"
#include "runtime/c_api/files/paths.hpp"
#include "runtime/formats/io/permissions.hpp"

namespace troupe::c_api {

TemporaryFile::TemporaryFile(const std::filesystem::path& target)
    : path_(target.parent_path() / fmt::format("troupe-partial-{:016x}", random_token())) {
  mode_t mode = DEFFILEMODE;
  if (struct stat old{}; has_regular_file(target) && stat(target.c_str(), &old) == 0) {
    mode &= old.st_mode | S_IRUSR | S_IWUSR;
  }
  with_context(target.native(), [&] {
    const UniqueFd created(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
                           "create it");
  });
  // The mode alone would not do if the two files had different groups.
  restrict_permissions_like(target, path_);
}

TemporaryFile::~TemporaryFile() {
  unlink(path_.c_str());
}

}  // namespace troupe::c_api
