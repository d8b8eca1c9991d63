#include "runtime/formats/io/permissions.hpp"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr const char* access_acl = "system.posix_acl_access";

void set_mode(const fs::path& entry, mode_t mode) {
  // FAT and some network file systems have no modes, and refuse.
  if (chmod(entry.c_str(), mode & ALLPERMS) == 0 || errno == EPERM || errno == EOPNOTSUPP) return;
  with_context(entry.native(), [] { fail_with_errno("set its mode"); });
}

}  // namespace

void copy_permissions(const fs::path& original, const fs::path& entry) {
  struct stat wanted{};
  if (stat(original.c_str(), &wanted) != 0)
    with_context(original.native(), [] { fail_with_errno("reach it"); });
  const bool has_group = chown(entry.c_str(), wanted.st_uid, wanted.st_gid) == 0 ||
                         chown(entry.c_str(), static_cast<uid_t>(-1), wanted.st_gid) == 0;
  std::string acl(XATTR_SIZE_MAX, '\0');
  for (const char* name : {access_acl, "system.posix_acl_default"}) {
    const ssize_t size = getxattr(original.c_str(), name, acl.data(), acl.size());
    if (size < 0) {
      removexattr(entry.c_str(), name);
    } else if (setxattr(entry.c_str(), name, acl.data(), size, 0) != 0) {
      with_context(entry.native(), [] { fail_with_errno("set its ACL"); });
    }
  }
  // If the group could not be copied, it gets only the permissions that everyone had.
  const mode_t as_others = (wanted.st_mode & ~S_IRWXG) | ((wanted.st_mode & S_IRWXO) << 3U);
  set_mode(entry, has_group ? wanted.st_mode : as_others);
}

void restrict_permissions_like(const fs::path& original, const fs::path& entry) {
  struct stat theirs{};
  struct stat ours{};
  if (stat(original.c_str(), &theirs) != 0 || stat(entry.c_str(), &ours) != 0) return;
  if ((theirs.st_mode & S_IROTH) != 0) return;
  // With an ACL, the group's bits are only a mask.
  const bool keeps_group = (theirs.st_mode & S_IRGRP) != 0 &&
                           getxattr(original.c_str(), access_acl, nullptr, 0) < 0 &&
                           chown(entry.c_str(), static_cast<uid_t>(-1), theirs.st_gid) == 0;
  set_mode(entry, ours.st_mode & ~(keeps_group ? S_IRWXO : S_IRWXO | S_IRWXG));
}

}  // namespace troupe
