#include <fmt/format.h>
#include <zip.h>

#include <cerrno>
#include <list>
#include <memory>

#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"
#include "runtime/formats/arrays/arrays.hpp"

namespace troupe {
namespace {

constexpr std::string_view suffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

[[noreturn]] void fail_with(zip_error_t* error, std::string_view action) {
  if (zip_error_system_type(error) == ZIP_ET_SYS && zip_error_code_system(error) != 0) {
    errno = zip_error_code_system(error);
    fail_with_errno(action);
  }
  fail(Code::data_loss, "cannot {} as a .npz archive: {}", action, zip_error_strerror(error));
}

Archive open_archive(const std::filesystem::path& file, int flags) {
  int code = 0;
  Archive archive(zip_open(file.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error{};
  zip_error_init_with_code(&error, code);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> message(&error, zip_error_fini);
  fail_with(&error, "open it");
}

/// The position of each array, by its name.
std::map<std::string, zip_uint64_t, std::less<>> list_arrays(zip_t* archive) {
  std::map<std::string, zip_uint64_t, std::less<>> arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    const char* text = zip_get_name(archive, i, 0);
    if (text == nullptr) fail_with(zip_get_error(archive), "read it");
    const std::string_view name = text;
    if (name.ends_with(suffix)) arrays.emplace(name.substr(0, name.size() - suffix.size()), i);
  }
  return arrays;
}

void visit_member(zip_t* archive, zip_uint64_t position, std::uintmax_t archive_bytes,
                  ArrayVisitor visit) {
  zip_stat_t info{};
  if (zip_stat_index(archive, position, 0, &info) != 0) {
    fail_with(zip_get_error(archive), "read it");
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(archive, position, 0), zip_fclose);
  if (!member) fail_with(zip_get_error(archive), "read it");
  const auto read = [&](void* memory, std::size_t count) {
    // libzip miscounts what one call inflates beyond 4 GiB.
    constexpr std::size_t max_piece = std::size_t{1} << 30;
    std::size_t done = 0;
    for (zip_int64_t received = 1; received > 0 && done < count; done += received) {
      received = zip_fread(member.get(), static_cast<char*>(memory) + done,
                           std::min(count - done, max_piece));
      if (received < 0) fail_with(zip_file_get_error(member.get()), "read it");
    }
    return done;
  };
  const std::size_t ratio = info.comp_method == ZIP_CM_STORE ? 1 : InputFile::max_compression_ratio;
  InputFile input(InputFile::Source{read, std::min<std::size_t>(info.size, archive_bytes * ratio)});
  if (!is_npy(input.read_some(magic_bytes))) fail(Code::data_loss, "it is not a .npy file");
  visit(input, read_npy_header(input));
}

void add_member(zip_t* archive, const std::string& name, const NpyBytes& bytes) {
  // libzip only reads the bytes, despite its signature.
  const auto piece = [](const void* data, std::size_t size) {
    return zip_buffer_fragment_t{static_cast<zip_uint8_t*>(const_cast<void*>(data)), size};
  };
  const std::array pieces{piece(bytes.header.data(), bytes.header.size()),
                          piece(bytes.elements.data(), bytes.elements.byte_size())};
  zip_source_t* source = zip_source_buffer_fragment(archive, pieces.data(), pieces.size(), 0);
  if (source == nullptr) fail_with(zip_get_error(archive), "write it");
  const zip_int64_t position =
      zip_file_add(archive, (name + std::string(suffix)).c_str(), source, ZIP_FL_ENC_GUESS);
  if (position < 0) zip_source_free(source);
  if (position < 0 || zip_set_file_compression(archive, position, ZIP_CM_STORE, 0) != 0) {
    fail_with(zip_get_error(archive), "write it");
  }
}

}  // namespace

bool is_zip(std::string_view magic) {
  return magic.starts_with("PK");
}

void visit_npz(const std::filesystem::path& file, std::string_view name, bool is_required,
               ArrayVisitor visit) {
  const Archive archive = open_archive(file, ZIP_RDONLY);
  const auto arrays = list_arrays(archive.get());
  require(!arrays.empty(), "it is a zip archive without .npy files");
  const auto found = arrays.size() == 1 && !is_required ? arrays.begin() : arrays.find(name);
  if (found == arrays.end()) {
    std::vector<std::string_view> names;
    for (const auto& [each, position] : arrays) names.push_back(each);
    fail(Code::not_found, "it has no array '{}'; choose one of {} as in FILE.npz:{}", name,
         fmt::format("{}", fmt::join(names, ", ")), names.front());
  }
  with_context(fmt::format("array '{}'", found->first), [&] {
    visit_member(archive.get(), found->second, std::filesystem::file_size(file), visit);
  });
}

void write_npz(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors) {
  // libzip reads the members when the archive is closed, so they must live until then.
  std::list<NpyBytes> members;
  Archive archive = open_archive(file, ZIP_CREATE | ZIP_TRUNCATE);
  for (const auto& [name, tensor] : tensors) {
    add_member(archive.get(), name, members.emplace_back(tensor));
  }
  if (zip_close(archive.get()) != 0) fail_with(zip_get_error(archive.get()), "write it");
  std::ignore = archive.release();
}

}  // namespace troupe
