// The ops that read, write and list whole files.
#include <algorithm>

#include "devices/ops/schema/lowering.hpp"
#include "devices/ops/string/strings.hpp"
#include "devices/ops/support/cancellation.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/files/op_tables.hpp"
#include "runtime/c_api/files/paths.hpp"
#include "runtime/c_api/files/temporary_file.hpp"
#include "runtime/formats/io/durable_files.hpp"
#include "runtime/formats/io/input_file.hpp"

namespace troupe::c_api {
namespace {

namespace fs = std::filesystem;

fs::path file_named(const std::string& name) {
  if (name.empty()) fail(Code::not_found, "the file's name is empty");
  return local_path(name);
}

/// The size of a file is only a hint: those in /proc state 0.
std::string read_to_end(const UniqueFd& file) {
  constexpr std::size_t chunk_bytes = 64 << 10;
  std::string contents;
  catch_status([&] { contents.reserve(size_of_file(file)); });
  std::string chunk(chunk_bytes, '\0');
  while (true) {
    check_cancelled();
    const ssize_t count = pread(file.get(), chunk.data(), chunk.size(), std::ssize(contents));
    if (count == 0) return contents;
    if (count > 0) contents.append(chunk, 0, count);
    if (count < 0 && errno != EINTR) fail_with_errno("read it");
  }
}

Tensors read_file_op(const Operation& op) {
  const fs::path path = file_named(string_value(op, 0));
  if (!has_regular_file(path)) fail(Code::not_found, "{} does not exist", path.native());
  return {Tensor::build(DType::string, {}, [&](void* memory) {
    *static_cast<std::string*>(memory) =
        with_context(path.native(), [&] { return read_to_end(open_regular_file(path)); });
  })};
}

Tensors write_file_op(const Operation& op) {
  fs::path path = file_named(string_value(op, 0));
  const std::string& contents = string_value(op, 1);
  if (has_regular_file(path)) {
    // A rename would replace a link instead of its file, and even a file that is read-only.
    path = fs::canonical(path);
    if (access(path.c_str(), W_OK) != 0) {
      with_context(path.native(), [] { fail_with_errno("write it"); });
    }
  }
  ensure_folder(path.parent_path(), true);
  const TemporaryFile file(path);
  write_file(file.path(), {contents});
  move_path(file.path(), path);
  return {};
}

Tensors matching_files_op(const Operation& op) {
  require(op.shape(0).rank() <= 1, "the patterns have shape {}", op.shape(0));
  std::vector<std::string> paths;
  for (const std::string& pattern : op.value(0).values<std::string>()) {
    std::ranges::move(matching_paths(pattern), std::back_inserter(paths));
  }
  std::ranges::sort(paths);
  return {Tensor::from(paths)};
}

/// Unlike ReadFile, a table's initialiser takes an empty name for a wrong argument.
Tensors read_vocabulary(const Operation& op) {
  require(!string_value(op, 0).empty(), "the name of the table's file is empty");
  return read_file_op(op);
}

std::vector<Value> initialize_from_file(Lowering& op) {
  const Value text = op.emit("__ReadVocabulary", {op.input(1)});
  op.node().inputs[1] = text;
  return std::get<LoweringRule>(definition_of(table_text_op).rule)(op);
}

}  // namespace

OpRegistrations whole_file_ops() {
  const std::string columns =
      "; key_index, value_index: int, vocab_size = -1, delimiter = '\t', offset = 0";
  return {
      {"_ReadFile(filename: string) -> contents: string", read_file_op, Trait::stateful},
      {"_WriteFile(filename, contents: string)", write_file_op, Trait::stateful},
      {"_MatchingFiles(pattern: string) -> filenames: string", matching_files_op, Trait::stateful},
      {"_InitializeTableFromTextFile(table_handle: &string, filename: string)" + columns,
       initialize_from_file, Trait::stateful},
      {"_InitializeTableFromTextFileV2(table_handle: resource, filename: string)" + columns,
       initialize_from_file, Trait::stateful},
      // TensorFlow has no such op. The second underscore keeps it from `find_file_op`.
      {"__ReadVocabulary(filename: string) -> contents: string", read_vocabulary, Trait::stateful},
  };
}

}  // namespace troupe::c_api
