#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "messages/support/function_ref.hpp"
#include "runtime/formats/io/input_file.hpp"

// The formats of array files. A reader that is given an InputFile expects that the first four bytes
// have been read already.
namespace troupe {

inline constexpr std::size_t magic_bytes = 4;

/// How a file stores each element.
struct ElementFormat {
  /// For strings, that of a character: uint8, or uint32 for UTF-32.
  DType unit = DType::invalid;
  bool is_big_endian = false;
  /// The characters to which strings are padded. Numbers have none.
  std::optional<std::int64_t> width;

  DType dtype() const { return width ? DType::string : unit; }
  std::int64_t byte_size() const { return Shape{width.value_or(1)}.elements() * size_of(unit); }
  friend bool operator==(const ElementFormat&, const ElementFormat&) = default;
};

struct ArrayHeader {
  ElementFormat element;
  Shape shape;
  bool is_column_major = false;
  /// Where in the file the elements start.
  std::int64_t offset = 0;
};

/// Reads what follows the header.
Tensor read_elements(InputFile& file, const ArrayHeader& header);
/// Also checks that the file ends there.
Tensor read_elements_to_end(InputFile& file, const ArrayHeader& header);

using ArrayVisitor = FunctionRef<void(InputFile& elements, const ArrayHeader& header)>;
/// Calls `visit` with the array of a file of any format. `name` and `is_required` are those of
/// `visit_npz`. Errors do not name the file.
void visit_array(const std::filesystem::path& file, std::string_view name, bool is_required,
                 ArrayVisitor visit);

bool is_npy(std::string_view magic);
ArrayHeader read_npy_header(InputFile& file);

/// A .npy file's header and data, which are written without a copy.
struct NpyBytes {
  explicit NpyBytes(const Tensor& tensor);

  std::string header;
  /// The data. Strings are stored as padded rows of bytes.
  Tensor elements;
};

bool is_zip(std::string_view magic);
/// Visits the array called `name`. Unless `is_required`, an archive's only array will do.
void visit_npz(const std::filesystem::path& file, std::string_view name, bool is_required,
               ArrayVisitor visit);
void write_npz(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors);

/// The format of MNIST and its relatives.
bool is_idx(std::string_view magic);
ArrayHeader read_idx_header(InputFile& file, std::string_view magic);

}  // namespace troupe
