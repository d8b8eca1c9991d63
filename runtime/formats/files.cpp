#include "troupe/files.hpp"

#include <fstream>

#include "messages/fail.hpp"
#include "runtime/formats/arrays.hpp"

namespace troupe {

Tensor load_tensor(const std::filesystem::path& file) {
  return at(file.string(), [&] {
    InputFile input(file);
    const std::string magic = input.read_some(magic_bytes);
    require(!magic.starts_with("PK"), "it is a zip or .npz archive; save each array as .npy");
    require(is_npy(magic) || is_idx(magic), "it is neither a .npy nor an IDX file");
    Tensor tensor = is_npy(magic) ? read_npy(input) : read_idx(input, magic);
    input.expect_end();
    return tensor;
  });
}

void save_tensor(const std::filesystem::path& file, const Tensor& tensor) {
  at(file.string(), [&] {
    const std::string header = npy_header(type_of(tensor));
    std::ofstream output(file, std::ios::binary);
    if (!output) fail_with_errno("create it");
    output << header;
    output.write(static_cast<const char*>(tensor.data()),
                 static_cast<std::streamsize>(tensor.byte_size()));
    output.close();
    if (!output) fail_with_errno("write it");
  });
}

}  // namespace troupe
