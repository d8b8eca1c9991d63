#include "devices/ops/schema/custom.hpp"

#include <cctype>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

struct Registration {
  CustomOp op;
  OpDefinition definition;
};

/// Entries are never removed, so they can be used without the lock.
struct CustomOpTable {
  static CustomOpTable& get() {
    static CustomOpTable table;
    return table;
  }

  const Registration* find(std::string_view name) {
    const std::shared_lock lock(mutex);
    const auto found = entries.find(name);
    return found == entries.end() ? nullptr : &found->second;
  }

  std::shared_mutex mutex;
  std::map<std::string, Registration, std::less<>> entries;
};

Types apply_shape_rule(const Operation& operation) {
  const CustomOp& op = custom_op_of(operation);
  Types outputs = op.shape_rule(operation.input_types(), operation.attributes());
  require(std::ssize(outputs) == op.outputs, "its shape rule gave {} outputs, not {}",
          outputs.size(), op.outputs);
  for (const TensorType& output : outputs) {
    if (output.dtype == DType::string || size_of(output.dtype) == 0) {
      fail(Code::unimplemented, "a kernel cannot write {}", output.dtype);
    }
  }
  return outputs;
}

}  // namespace

void register_op(CustomOp op) {
  const std::string name = op.name;
  require(!name.empty() && std::isupper(static_cast<unsigned char>(name[0])) != 0,
          "an op's name starts with a capital, unlike '{}'", name);
  require(op.shape_rule && op.kernel, "op {} needs a shape rule and a kernel", name);
  require(op.inputs >= 0 && op.outputs >= 0, "op {} has a negative count", name);
  const bool is_known = find_op(name) != nullptr;
  CustomOpTable& table = CustomOpTable::get();
  const std::scoped_lock lock(table.mutex);
  if (is_known || table.entries.contains(name)) fail(Code::already_exists, "op {} exists", name);
  OpSchema schema{.name = name};
  schema.inputs.resize(op.inputs);
  schema.outputs.resize(op.outputs);
  for (const std::string& attribute : op.attributes) schema.attributes.push_back({attribute});
  const Trait traits = op.has_side_effects ? Trait::stateful : Trait::none;
  table.entries.emplace(
      name, Registration{std::move(op),
                         {std::move(schema), {name, Family::custom, apply_shape_rule, traits}}});
}

const OpDefinition* find_custom_op(std::string_view name) {
  const Registration* entry = CustomOpTable::get().find(name);
  return entry != nullptr ? &entry->definition : nullptr;
}

const CustomOp& custom_op_of(const Operation& operation) {
  return CustomOpTable::get().find(operation.op())->op;
}

}  // namespace troupe
