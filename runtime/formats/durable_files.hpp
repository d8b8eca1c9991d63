#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "messages/descriptor.hpp"

// Changes to files that are on the disk when the call returns. Errors name the file.
namespace troupe {

/// Opens a file or a folder. `flags` are those of open(2).
Descriptor open_entry(const std::filesystem::path& path, int flags);

/// Creates the file with `pieces` as its contents. Its name is durable only after `sync_folder`.
void write_file(const std::filesystem::path& file, const std::vector<std::string_view>& pieces);
void sync_folder(const std::filesystem::path& folder);
/// With any parents that it lacks. False if it was there.
bool make_folder(const std::filesystem::path& folder);

/// Atomic.
void move_entry(const std::filesystem::path& from, const std::filesystem::path& to);
/// Atomic too. Returns false, and changes nothing, on a file system such as NFS that cannot do it.
[[nodiscard]] bool exchange_entries(const std::filesystem::path& from,
                                    const std::filesystem::path& to);

}  // namespace troupe
