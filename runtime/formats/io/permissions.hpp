#pragma once

#include <filesystem>

// Who may read a file or a folder that Troupe writes. Errors name the entry.
namespace troupe {

/// Gives `entry` the mode and ACLs of `original`, and its owner and group where that is allowed.
void copy_permissions(const std::filesystem::path& original, const std::filesystem::path& entry);

/// Takes access to `entry` away from whoever may not read `original`, if that exists.
void restrict_permissions_like(const std::filesystem::path& original,
                               const std::filesystem::path& entry);

}  // namespace troupe
