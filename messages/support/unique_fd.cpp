#include "messages/support/unique_fd.hpp"

#include <cerrno>
#include <system_error>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Code code_of(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR: return Code::not_found;
    case EACCES:
    case EPERM:
    case EROFS: return Code::permission_denied;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
    case ENOMEM: return Code::resource_exhausted;
    case EISDIR: return Code::invalid_argument;
    default: return Code::unknown;
  }
}

}  // namespace

void fail_with_errno(std::string_view action) {
  const int error = errno;
  fail(code_of(error), "cannot {}: {}", action, std::generic_category().message(error));
}

}  // namespace troupe
