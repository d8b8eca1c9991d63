#include "devices/ops/schema/custom.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "devices/ops/schema/schema_parser.hpp"
#include "messages/core/dtypes.hpp"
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

thread_local DeferredRegistrations* deferred_registrations = nullptr;

Types apply_shape_rule(const Operation& operation) {
  const CustomOp& op = custom_op_of(operation);
  if (!op.shape_rule) throw ValueNeeded();
  Types outputs = op.shape_rule(operation.input_types(), operation.attributes());
  require(std::ssize(outputs) == op.outputs, "its shape rule gave {} outputs, not {}",
          outputs.size(), op.outputs);
  for (const TensorType& output : outputs) require_custom_output(output.dtype);
  return outputs;
}

/// No member of the caller's CustomOp may be read before this has passed.
void require_same_abi(int abi_version, std::size_t op_size) {
  if (abi_version != detail::op_abi_version) {
    fail(Code::failed_precondition,
         "it was built for version {} of Troupe's interface for ops, not {}: rebuild it",
         abi_version, detail::op_abi_version);
  }
  if (op_size != sizeof(CustomOp)) {
    fail(Code::failed_precondition,
         "it was built with another C++ standard library, or another ABI of it, than Troupe was");
  }
}

void check_custom_op(const CustomOp& op) {
  const std::string& name = op.name;
  require(!name.empty() && std::isupper(static_cast<unsigned char>(name[0])) != 0,
          "an op's name starts with a capital, unlike '{}'", name);
  require(op.kernel != nullptr,
          "op {} needs a shape rule and a kernel, or a kernel that sets its outputs", name);
  require(op.inputs >= 0 && op.outputs >= 0, "op {} has a negative count", name);
  require(op.output_names.empty() || std::ssize(op.output_names) == op.outputs,
          "op {} has {} outputs, but {} names for them", name, op.outputs, op.output_names.size());
  require(std::ranges::count(op.output_names, "") == 0, "op {} has an empty output name", name);
  if (find_op(name) != nullptr) fail(Code::already_exists, "op {} exists", name);
}

OpDefinition definition_for(const CustomOp& op) {
  OpSchema schema{.name = op.name};
  for (int i = 0; i < op.inputs; ++i) schema.inputs.push_back({fmt::format("input_{}", i)});
  for (const std::string& name : op.output_names) schema.outputs.push_back({name});
  schema.outputs.resize(op.outputs);
  for (const std::string& attribute : op.attributes) schema.attributes.push_back({attribute});
  const Trait traits = op.has_side_effects ? Trait::stateful : Trait::none;
  return {std::move(schema), {op.name, Family::custom, apply_shape_rule, traits}};
}

/// Adds all of `ops` or none.
void add_custom_ops(std::span<CustomOp> ops) {
  for (const CustomOp& op : ops) check_custom_op(op);
  CustomOpTable& table = CustomOpTable::get();
  const std::scoped_lock lock(table.mutex);
  for (const CustomOp& op : ops) {
    if (table.entries.contains(op.name) || std::ranges::count(ops, op.name, &CustomOp::name) > 1) {
      fail(Code::already_exists, "op {} exists", op.name);
    }
  }
  for (CustomOp& op : ops) {
    OpDefinition definition = definition_for(op);
    const std::string name = op.name;
    table.entries.emplace(name, Registration{std::move(op), std::move(definition)});
  }
}

}  // namespace

void detail::register_op(CustomOp&& op, int abi_version, std::size_t op_size) {
  if (deferred_registrations != nullptr) {
    return deferred_registrations->add(std::move(op), abi_version, op_size);
  }
  require_same_abi(abi_version, op_size);
  add_custom_ops({&op, 1});
}

DeferredRegistrations::DeferredRegistrations()
    : outer_(std::exchange(deferred_registrations, this)) {}

DeferredRegistrations::~DeferredRegistrations() {
  deferred_registrations = outer_;
}

void DeferredRegistrations::add(CustomOp&& op, int abi_version, std::size_t op_size) {
  if (status_.ok()) status_ = catch_status([&] { require_same_abi(abi_version, op_size); });
  if (status_.ok()) ops_.push_back(std::move(op));
}

std::vector<std::string> DeferredRegistrations::commit() {
  if (!status_.ok()) throw Error(status_);
  std::vector<std::string> names;
  for (const CustomOp& op : ops_) names.push_back(op.name);
  add_custom_ops(ops_);
  return names;
}

void register_internal_ops(const OpRegistrations& ops) {
  CustomOpTable& table = CustomOpTable::get();
  const std::scoped_lock lock(table.mutex);
  for (const OpRegistration& op : ops) {
    const OpDefinition definition(parse_schema(op.schema), op);
    table.entries.emplace(definition.name, Registration{{}, definition});
  }
}

const OpDefinition* find_custom_op(std::string_view name) {
  const Registration* entry = CustomOpTable::get().find(name);
  return entry != nullptr ? &entry->definition : nullptr;
}

const CustomOp& custom_op_of(const Operation& operation) {
  return CustomOpTable::get().find(operation.op())->op;
}

bool sets_own_outputs(const OpDefinition& definition) {
  return definition.family == Family::custom &&
         !CustomOpTable::get().find(definition.name)->op.shape_rule;
}

void require_custom_output(DType dtype) {
  if (dtype != DType::string && (size_of(dtype) == 0 || holds_objects(dtype))) {
    fail(Code::unimplemented, "a kernel cannot write {}", dtype);
  }
}

}  // namespace troupe
