#include "runtime/formats/io/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <limits>
#include <memory>

#include "messages/core/dtypes.hpp"
#include "messages/support/unique_fd.hpp"

namespace troupe {
namespace {

[[noreturn]] void fail_as_cut_short(std::size_t wanted) {
  fail(Code::data_loss, "it is cut short: it ends within the next {} bytes", wanted);
}

}  // namespace

UniqueFd open_regular_file(const std::filesystem::path& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) fail_with_errno("open it");
  require(S_ISREG(info.st_mode), "it is not a regular file");
  return {open(path.c_str(), O_RDONLY | O_CLOEXEC), "open it"};
}

std::int64_t size_of_file(const UniqueFd& file) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size < 0) fail_with_errno("read it");
  return size;
}

void read_at(const UniqueFd& file, std::int64_t offset, void* memory, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const ssize_t received = pread(file.get(), static_cast<char*>(memory) + done, count - done,
                                   offset + static_cast<off_t>(done));
    if (received < 0) fail_with_errno("read it");
    if (received == 0) fail_as_cut_short(count - done);
    done += received;
  }
}

std::string read_whole(const UniqueFd& file) {
  // The limit is that of a protobuf message.
  constexpr std::int64_t max_bytes = std::numeric_limits<int>::max();
  const std::int64_t size = size_of_file(file);
  if (size > max_bytes) fail(Code::resource_exhausted, "it is larger than 2 GiB");
  std::string bytes(size, '\0');
  read_at(file, 0, bytes.data(), size);
  return bytes;
}

std::string read_whole(const std::filesystem::path& path) {
  return read_whole(open_regular_file(path));
}

void normalise_bools(DType dtype, void* memory, std::size_t bytes) {
  if (dtype != DType::boolean) return;
  auto* first = static_cast<unsigned char*>(memory);
  std::replace_if(first, first + bytes, [](unsigned char byte) { return byte > 1; }, 1);
}

InputFile::InputFile(const std::filesystem::path& path) {
  gzFile opened = gzopen(path.c_str(), "rbe");
  if (opened == nullptr) fail_with_errno("open it");
  const std::shared_ptr<gzFile_s> file(opened, gzclose);
  source_.read = [file](void* memory, std::size_t count) {
    const std::size_t received = gzfread(memory, 1, count, file.get());
    int error = Z_OK;
    gzerror(file.get(), &error);
    if (error == Z_ERRNO) fail_with_errno("read it");
    if (error != Z_OK) fail(Code::data_loss, "its gzip stream is damaged or cut short");
    return received;
  };
  // A pipe has no size. `file_size` then returns its maximum, which sets no bound.
  std::error_code has_no_size;
  source_.max_bytes = std::filesystem::file_size(path, has_no_size);
  if (!has_no_size && gzdirect(opened) == 0) source_.max_bytes *= max_compression_ratio;
}

// A damaged header must not get as far as allocating what it declares.
void InputFile::require_room_for(std::size_t count) const {
  if (count > source_.max_bytes) fail_as_cut_short(count);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it moves on in the file
std::string InputFile::read_some(std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(source_.read(bytes.data(), count));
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
    if (source_.read(memory, count) < count) fail_as_cut_short(count);
    auto* bytes = static_cast<unsigned char*>(memory);
    const std::size_t size = size_of(type.dtype) / (is_complex(type.dtype) ? 2 : 1);
    for (std::size_t i = 0; big_endian && size > 1 && i < count; i += size) {
      std::reverse(bytes + i, bytes + i + size);
    }
    normalise_bools(type.dtype, memory, count);
  });
}

void InputFile::expect_end() {
  if (!read_some(1).empty()) fail(Code::data_loss, "it is longer than its header says");
}

}  // namespace troupe
