#include "troupe/files.hpp"

#include <fstream>

#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"
#include "runtime/formats/arrays/arrays.hpp"

namespace troupe {
namespace {

Tensor read_array(const std::filesystem::path& file, std::string_view name, bool is_required) {
  Tensor tensor;
  with_context(file.string(), [&] {
    visit_array(file, name, is_required, [&](InputFile& elements, const ArrayHeader& header) {
      tensor = read_elements_to_end(elements, header);
    });
  });
  return tensor;
}

void write_parts(const std::filesystem::path& file, std::initializer_list<std::string_view> parts) {
  std::ofstream output(file, std::ios::binary);
  if (!output) fail_with_errno("create it");
  for (const std::string_view part : parts) output << part;
  output.close();
  if (!output) fail_with_errno("write it");
}

/// Unlike `read_whole`, this takes pipes too.
std::string read_to_end(const std::filesystem::path& file) {
  constexpr std::size_t max_bytes = std::size_t{1} << 31U;
  std::ifstream input(file, std::ios::binary);
  if (!input) fail_with_errno("open it");
  std::string bytes;
  for (std::string block(65536, '\0'); input;) {
    const auto count =
        static_cast<std::size_t>(input.read(block.data(), std::ssize(block)).gcount());
    if (input.bad()) fail_with_errno("read it");
    if (bytes.size() + count > max_bytes) fail(Code::resource_exhausted, "it is larger than 2 GiB");
    bytes.append(block, 0, count);
  }
  return bytes;
}

}  // namespace

Tensor read_elements_to_end(InputFile& file, const ArrayHeader& header) {
  Tensor tensor = read_elements(file, header);
  file.expect_end();
  return tensor;
}

void visit_array(const std::filesystem::path& file, std::string_view name, bool is_required,
                 ArrayVisitor visit) {
  InputFile input(file);
  const std::string magic = input.read_some(magic_bytes);
  if (is_zip(magic) || is_required) return visit_npz(file, name, is_required, visit);
  require(is_npy(magic) || is_idx(magic), "it is not a .npy, a .npz or an IDX file");
  visit(input, is_npy(magic) ? read_npy_header(input) : read_idx_header(input, magic));
}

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
    write_parts(file,
                {bytes.header,
                 {static_cast<const char*>(bytes.elements.data()), bytes.elements.byte_size()}});
  });
}

void save_tensors(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors) {
  require(!tensors.empty(), "there are no tensors to save to {}", file.string());
  with_context(file.string(), [&] { write_npz(file, tensors); });
}

Tensor load_bytes(const std::filesystem::path& file) {
  return with_context(file.string(), [&] {
    return Tensor::build(DType::string, {}, [&](void* string) {
      *static_cast<std::string*>(string) = read_to_end(file);
    });
  });
}

void save_bytes(const std::filesystem::path& file, const Tensor& tensor) {
  with_context(file.string(), [&] {
    require(tensor.dtype() == DType::string && tensor.shape().elements() == 1,
            "it can hold one string, but {}{} needs a .npy file", tensor.dtype(), tensor.shape());
    write_parts(file, {tensor.values<std::string>()[0]});
  });
}

}  // namespace troupe
