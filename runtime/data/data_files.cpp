#include "runtime/data/data_files.hpp"

#include <glob.h>

#include <algorithm>
#include <cctype>
#include <ranges>

#include "messages/support/fail.hpp"
#include "runtime/data/image_folder.hpp"
#include "runtime/data/record_files.hpp"
#include "runtime/formats/arrays/arrays.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

bool is_folder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

bool is_glob(std::string_view text) {
  return text.find_first_of("*?[{") != std::string_view::npos;
}

/// What tools and people leave beside shards. Any other file must be data, so that a damaged shard
/// is never skipped.
bool is_stray(const fs::path& path) {
  const std::string name = path.filename();
  const auto starts = [&](const char* start) { return name.starts_with(start); };
  const auto ends = [&](const char* end) { return name.ends_with(end); };
  return std::ranges::any_of(std::array{".", "_", "README", "LICENSE", "Thumbs.db"}, starts) ||
         std::ranges::any_of(std::array{".crc", ".csv", ".index", ".ini", ".json", ".jsonl", ".log",
                                        ".md", ".pbtxt", ".py", ".txt", ".yaml", ".yml"},
                             ends) ||
         is_folder(path);
}

Paths matches_of(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> release(&found, globfree);
  // A folder that cannot be read would silently leave out its shards.
  const auto stops = [](const char*, int error) {
    return int{error != ENOENT && error != ENOTDIR};
  };
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it only reads the environment, for a tilde
  const int status = glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, stops, &found);
  if (status == GLOB_NOMATCH) return {};
  if (status != 0) fail(Code::permission_denied, "{}: cannot list one of its folders", pattern);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

Paths shards_among(Paths paths) {
  std::erase_if(paths, is_stray);
  std::ranges::sort(paths, is_naturally_before);
  return paths;
}

/// Nothing if no file has the name or matches it.
std::optional<Paths> expand(const std::string& text) {
  if (is_there(text)) return Paths{text};
  if (text.find(',') != std::string::npos && text.find('{') == std::string::npos) {
    Paths all;
    for (const auto part : std::views::split(text, ',')) {
      const auto paths = expand({part.begin(), part.end()});
      if (!paths) return {};
      all.insert(all.end(), paths->begin(), paths->end());
    }
    return all;
  }
  Paths matches = is_glob(text) || text.starts_with('~') ? matches_of(text) : Paths();
  if (matches.empty()) return {};
  if (matches.size() == 1) return matches;
  matches = shards_among(std::move(matches));
  require(!matches.empty(), "{}: it matches no data file; for images, give their folder", text);
  return matches;
}

/// As "mnist-test.tfrecord-00000-of-00001" and "test0.npy" have "test", but "latest.npy" has not.
bool has_word(const fs::path& path, std::initializer_list<std::string_view> words) {
  std::string name = path.filename();
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  return std::ranges::any_of(words, [&](std::string_view word) {
    return (' ' + name + ' ').find(fmt::format(" {} ", word)) != std::string::npos;
  });
}

/// TensorFlow Datasets keeps all splits in one folder. A job would silently train on its test rows.
void require_one_split(const std::string& folder, const Paths& paths) {
  const auto is_training = [](const std::string& path) { return has_word(path, {"train"}); };
  const auto training = std::ranges::find_if(paths, is_training);
  const auto other = std::ranges::find_if(paths, [&](const std::string& path) {
    return !is_training(path) && has_word(path, {"test", "val", "valid", "validation"});
  });
  if (training == paths.end() || other == paths.end()) return;
  fail(Code::invalid_argument,
       "{} and {} seem to be of different splits; choose with a glob, as in '{}'", *training,
       *other, (fs::path(folder) / "*train*").native());
}

Paths shards_in(const std::string& folder) {
  Paths paths;
  for (const fs::directory_entry& entry : list_folder(folder)) paths.push_back(entry.path());
  paths = shards_among(std::move(paths));
  require(!paths.empty(), "{}: the folder has no data files, and no subfolders with images",
          folder);
  require_one_split(folder, paths);
  return paths;
}

std::string_view take_digits(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  while (digits.size() > 1 && digits[0] == '0') digits.remove_prefix(1);
  return digits;
}

DataFormat format_from(std::string_view start, std::string_view name) {
  // Its checksum makes this the surest sign. A record's length can look like any other magic.
  if (start.empty() || is_record_header(start)) return DataFormat::records;
  const std::string_view magic = start.substr(0, magic_bytes);
  if (is_zip(magic)) return DataFormat::archive;
  if (is_npy(magic) || is_idx(magic)) return DataFormat::array;
  require(!magic.starts_with("\x78\x9c"), "it is compressed with ZLIB; write it with GZIP");
  if (name.find(".tfrec") != std::string_view::npos) return DataFormat::records;
  fail(Code::invalid_argument,
       "it is not a .npy, a .npz or an IDX file, and has no valid TFRecord header at offset 0");
}

Shard shard_of_pipe(const std::string& path) {
  InputFile pipe(path);
  std::string bytes = pipe.read_some(record_header_bytes);
  require(!bytes.empty(), "it is empty");
  const DataFormat format = format_from(bytes, path);
  const ScratchFile::Ptr copy = ScratchFile::make([&](ScratchFile& scratch) {
    for (; !bytes.empty(); bytes = pipe.read_some(std::size_t{1} << 20U)) scratch.append(bytes);
  });
  const std::string reopened = fmt::format("/proc/self/fd/{}", copy->descriptor().get());
  return {{.name = path, .path = reopened, .scratch = copy, .size = copy->size()}, format};
}

Shard shard_of_file(const std::string& path) {
  const DataFile file = DataFile::at(path);
  std::string start(std::min<std::int64_t>(file.size, record_header_bytes), '\0');
  read_at(open_regular_file(path), 0, start.data(), start.size());
  const bool is_gzipped = start.starts_with("\x1f\x8b") && !is_record_header(start);
  const bool is_named_as_array = path.ends_with(".npy") || path.ends_with(".npz");
  require(!start.empty() || !is_named_as_array, "it is empty");
  if (is_gzipped) {
    start =
        with_context("at offset 0", [&] { return InputFile(path).read_some(record_header_bytes); });
  }
  return {file, format_from(start, path), is_gzipped};
}

}  // namespace

DataPath::DataPath(const std::string& text) {
  std::optional<Paths> found = expand(text);
  // Both a path and a name may have colons.
  for (std::size_t end = text.size(); !found && end > 0;) {
    end = text.rfind(':', end - 1);
    if (end == std::string::npos) break;
    found = end == 0 ? Paths() : expand(text.substr(0, end));
    if (found) name = text.substr(end + 1);
  }
  if (!found && is_glob(text)) fail(Code::not_found, "{}: no file matches it", text);
  // Opening it says why it is not there.
  for (const std::string& path : found.value_or(Paths{text})) {
    if (is_folder(path) && holds_images(path)) {
      require(found->size() == 1, "{}: images must be in one folder", text);
      is_image_folder = true;
    }
    const Paths shards = is_folder(path) && !is_image_folder ? shards_in(path) : Paths{path};
    files.insert(files.end(), shards.begin(), shards.end());
  }
}

bool is_naturally_before(std::string_view first, std::string_view second) {
  const auto starts_with_digit = [](std::string_view text) {
    return text[0] >= '0' && text[0] <= '9';
  };
  std::string_view a = first;
  std::string_view b = second;
  while (!a.empty() && !b.empty()) {
    if (starts_with_digit(a) && starts_with_digit(b)) {
      const std::string_view x = take_digits(a);
      const std::string_view y = take_digits(b);
      if (x != y) return std::pair(x.size(), x) < std::pair(y.size(), y);
    } else if (a[0] == b[0]) {
      a.remove_prefix(1);
      b.remove_prefix(1);
    } else {
      break;
    }
  }
  return a.empty() && b.empty() ? first < second : a < b;
}

Shard Shard::open(const std::string& path) {
  return with_context(path, [&] {
    std::error_code unreadable;
    return fs::is_other(path, unreadable) ? shard_of_pipe(path) : shard_of_file(path);
  });
}

}  // namespace troupe
