#include "runtime/c_api/files/paths.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "devices/ops/support/cancellation.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/io/durable_files.hpp"

namespace troupe::c_api {
namespace {

namespace fs = std::filesystem;

std::string_view without_scheme(std::string_view name) {
  require(name.find('\0') == std::string_view::npos, "the path {:?} holds a null byte", name);
  const std::string_view scheme = name.substr(0, name.find("://"));
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.'; };
  if (scheme == name || scheme.empty() || !std::ranges::all_of(scheme, is_letter)) return name;
  if (scheme != "file") fail(Code::unimplemented, "{}: only local files are supported", name);
  return name.substr(std::min(name.find('/', std::string_view("file://").size()), name.size()));
}

/// Absent if nothing is there.
std::optional<mode_t> mode_at(const fs::path& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) == 0) return info.st_mode;
  if (errno == ENOENT) return {};
  if (errno == ENOTDIR) fail(Code::failed_precondition, "{} leads through a file", path.native());
  require(errno != ENAMETOOLONG, "the name {} is too long", path.native());
  return with_context(path.native(), []() -> mode_t { fail_with_errno("reach it"); });
}

std::vector<std::string> matches_in(const std::vector<std::string>& folders, const fs::path& name) {
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    std::error_code unreadable;
    for (const fs::path& path : fs::directory_iterator(folder, unreadable)) {
      check_cancelled();
      if (fnmatch(name.c_str(), path.filename().c_str(), 0) == 0) paths.push_back(path);
    }
  }
  return paths;
}

}  // namespace

fs::path local_path(std::string_view name) {
  const fs::path path = without_scheme(name);
  return path.has_parent_path() ? path : "." / path;
}

bool has_regular_file(const fs::path& path) {
  const std::optional<mode_t> mode = mode_at(path);
  if (mode && !S_ISREG(*mode)) {
    fail(Code::failed_precondition, "{} is not a regular file", path.native());
  }
  return mode.has_value();
}

void ensure_folder(const fs::path& folder, bool with_parents) {
  const std::optional<mode_t> mode = mode_at(folder);
  if (mode && S_ISDIR(*mode)) return;
  if (mode) fail(Code::failed_precondition, "{} is not a folder", folder.native());
  if (!with_parents && folder.has_parent_path() && !mode_at(folder.parent_path())) {
    fail(Code::not_found, "the folder {} does not exist", folder.parent_path().native());
  }
  make_folder(folder);
}

std::vector<std::string> matching_paths(std::string_view pattern) {
  pattern = without_scheme(pattern);
  const std::size_t wildcard = pattern.find_first_of("*?[\\");
  if (wildcard == std::string_view::npos) {
    std::error_code unreadable;
    if (!fs::exists(pattern, unreadable)) return {};
    return {std::string(pattern)};
  }
  const std::size_t slash = pattern.rfind('/', wildcard);
  const std::size_t fixed = slash == std::string_view::npos ? 0 : slash + 1;
  std::vector paths{std::string(fixed == 0 ? "." : pattern.substr(0, fixed))};
  for (const fs::path& name : fs::path(pattern.substr(fixed))) {
    if (!name.empty()) paths = matches_in(paths, name);
  }
  return paths;
}

}  // namespace troupe::c_api
