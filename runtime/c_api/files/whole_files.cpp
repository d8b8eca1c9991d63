// The ops that read, write and list whole files.
#include "devices/ops/schema/lowering.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/files/op_tables.hpp"
#include "runtime/formats/io/input_file.hpp"

namespace troupe::c_api {
namespace {

Tensors read_file(const Operation& op) {
  op.require_type(0, {DType::string});
  const std::string& path = op.value(0).values<std::string>()[0];
  return {Tensor::scalar(with_context(path, [&] { return read_whole(path); }))};
}

}  // namespace

OpRegistrations whole_file_ops() {
  return {
      {"_ReadFile(filename: string) -> contents: string", read_file, Trait::stateful},
  };
}

OpRegistrations saver_ops() {
  return {};
}

}  // namespace troupe::c_api
