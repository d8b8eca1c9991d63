#pragma once

#include <filesystem>
#include <string>
#include <vector>

// The names that file ops are given. Errors name the path, and have TensorFlow's codes.
namespace troupe::c_api {

/// The path that a name or a "file://" URI stands for. It always has a parent, if only ".". Throws
/// Unimplemented for any other scheme.
std::filesystem::path local_path(std::string_view name);

/// False if nothing is there. Throws unless it is a regular file, because a pipe or a device might
/// never end, and must not be replaced.
bool has_regular_file(const std::filesystem::path& path);

/// Creates the folder unless it exists, and its parents too if `with_parents`.
void ensure_folder(const std::filesystem::path& folder, bool with_parents);

/// The paths that match a shell pattern, in no order. Wildcards match a leading dot too.
std::vector<std::string> matching_paths(std::string_view pattern);

}  // namespace troupe::c_api
