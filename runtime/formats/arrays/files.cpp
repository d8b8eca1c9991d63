#include "troupe/files.hpp"

#include <fstream>

#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"
#include "runtime/formats/arrays/arrays.hpp"

namespace troupe {
namespace {

Tensor read_array(const std::filesystem::path& file, std::string_view name, bool is_required) {
  return with_context(file.string(), [&] {
    InputFile input(file);
    const std::string magic = input.read_some(magic_bytes);
    if (is_zip(magic) || is_required) return read_npz(file, name, is_required);
    require(is_npy(magic) || is_idx(magic), "it is not a .npy, a .npz or an IDX file");
    Tensor tensor = is_npy(magic) ? read_npy(input) : read_idx(input, magic);
    input.expect_end();
    return tensor;
  });
}

}  // namespace

Tensor load_tensor(const std::filesystem::path& file, std::string_view key) {
  constexpr std::string_view marker = ".npz:";
  const std::string_view text = file.native();
  const std::size_t found = text.rfind(marker);
  std::error_code unreadable;
  if (found == std::string_view::npos || std::filesystem::exists(file, unreadable)) {
    return read_array(file, key, false);
  }
  const std::size_t name = found + marker.size();
  return read_array(text.substr(0, name - 1), text.substr(name), true);
}

void save_tensor(const std::filesystem::path& file, const Tensor& tensor) {
  with_context(file.string(), [&] {
    const NpyBytes bytes(tensor);
    std::ofstream output(file, std::ios::binary);
    if (!output) fail_with_errno("create it");
    output << bytes.header;
    output.write(static_cast<const char*>(bytes.elements.data()),
                 static_cast<std::streamsize>(bytes.elements.byte_size()));
    output.close();
    if (!output) fail_with_errno("write it");
  });
}

void save_tensors(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors) {
  require(!tensors.empty(), "there are no tensors to save to {}", file.string());
  with_context(file.string(), [&] { write_npz(file, tensors); });
}

}  // namespace troupe
