#pragma once

#include <filesystem>
#include <optional>

#include "runtime/data/file_set.hpp"

// From a path as the user typed it to files of known formats.
namespace troupe {

/// A path that is split from its ":NAME", with its globs and folders expanded.
struct DataPath {
  explicit DataPath(const std::string& text);

  /// In natural order. There are none for a ":NAME" alone.
  std::vector<std::string> files;
  /// Then `files` has only that folder.
  bool is_image_folder = false;
  std::optional<std::string> name;
};

/// Puts "x-2" before "x-10".
bool is_naturally_before(std::string_view first, std::string_view second);

enum class DataFormat : std::uint8_t { array, archive, records };

/// One of the files of an input.
struct Shard {
  /// Tells the format from the first bytes. A pipe is read to its end, into a scratch file.
  static Shard open(const std::string& path);

  DataFile file;
  DataFormat format = DataFormat::array;
  bool is_gzipped = false;
  /// The array or the feature that the user has picked.
  std::optional<std::string> name;
};

}  // namespace troupe
