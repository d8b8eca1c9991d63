#include "runtime/formats/input_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "messages/fail.hpp"

namespace troupe {
namespace {

// The most that deflate can achieve.
constexpr std::size_t max_compression_ratio = 1032;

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
    case EMFILE: return Code::resource_exhausted;
    case EISDIR: return Code::invalid_argument;
    default: return Code::unknown;
  }
}

[[noreturn]] void fail_as_cut_short(std::size_t wanted) {
  fail(Code::data_loss, "it is cut short: it ends within the next {} bytes", wanted);
}

}  // namespace

void fail_with_errno(std::string_view action) {
  const int error = errno;
  fail(code_of(error), "cannot {}: {}", action, std::generic_category().message(error));
}

std::string read_whole(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail_with_errno("open it");
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void InputFile::Closer::operator()(gzFile_s* file) const {
  gzclose(file);
}

InputFile::InputFile(const std::filesystem::path& path)
    : path_(path), file_(gzopen(path.c_str(), "rbe")) {
  if (!file_) fail_with_errno("open it");
}

std::size_t InputFile::read_into(void* memory, std::size_t count) {
  const std::size_t received = gzfread(memory, 1, count, file_.get());
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) fail_with_errno("read it");
  if (error != Z_OK) fail(Code::data_loss, "its gzip stream is damaged or cut short");
  return received;
}

// A damaged header must not get as far as allocating what it declares.
void InputFile::require_room_for(std::size_t count) {
  std::error_code has_no_size;
  const std::uintmax_t size = std::filesystem::file_size(path_, has_no_size);
  const std::size_t ratio = gzdirect(file_.get()) != 0 ? 1 : max_compression_ratio;
  if (!has_no_size && count / ratio > size) fail_as_cut_short(count);
}

std::string InputFile::read_some(std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read_into(bytes.data(), count));
  return bytes;
}

std::string InputFile::read(std::size_t count) {
  require_room_for(count);
  std::string bytes = read_some(count);
  if (bytes.size() < count) fail_as_cut_short(count);
  return bytes;
}

Tensor InputFile::read(const TensorType& type, bool big_endian) {
  const std::size_t count = type.byte_size();
  require_room_for(count);
  return Tensor::build(type.dtype, type.shape, [&](void* memory) {
    if (read_into(memory, count) < count) fail_as_cut_short(count);
    auto* bytes = static_cast<unsigned char*>(memory);
    const std::size_t size = size_of(type.dtype);
    for (std::size_t i = 0; big_endian && size > 1 && i < count; i += size) {
      std::reverse(bytes + i, bytes + i + size);
    }
    // numpy takes any other byte as true, and C++ does not.
    if (type.dtype == DType::boolean) {
      std::replace_if(bytes, bytes + count, [](unsigned char byte) { return byte > 1; }, 1);
    }
  });
}

void InputFile::expect_end() {
  if (!read_some(1).empty()) fail(Code::data_loss, "it is longer than its header says");
}

}  // namespace troupe
