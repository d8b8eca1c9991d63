// A lookup table is three variables: its keys, its values and the slots of a hash index. So it is
// shipped, folded and threaded through loops as any weights are.
#include "devices/ops/state/tables.hpp"

#include "devices/ops/schema/lowering.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Values = std::vector<Value>;

void clear_table(Lowering& op, const std::string& name) {
  for (const char* part : table_parts)
    op.write(name + part, op.graph().add_constant(name, no_value()));
}

Values declare(Lowering& op) {
  op.node().attributes.set("Mutable", op.node().op.find("Mutable") != std::string::npos);
  // An anonymous table is a new one each time that its node runs.
  if (op.node().op.starts_with("Anonymous")) clear_table(op, op.node().name);
  return {op.declare(HandleKind::table)};
}

/// The op's inputs are the keys that mark TensorFlow's empty and deleted buckets.
Values declare_dense(Lowering& op) {
  for (int i = 0; i < std::ssize(op.node().inputs); ++i) {
    const Tensor* key = op.graph().constant(op.input(i));
    if (key == nullptr || key->shape().rank() > 0) {
      fail(Code::unimplemented, "the keys that a dense table reserves must be constant scalars");
    }
    op.node().attributes.set(i == 0 ? "EmptyKey" : "DeletedKey", *key);
  }
  return declare(op);
}

/// The table behind an op's first input.
class Table {
 public:
  explicit Table(Lowering& op) : op_(&op), handle_(op.graph().nodes[op.input(0).node]) {
    require(handle_kind(handle_) == HandleKind::table, "its input 0 is not a table, but {}",
            describe(handle_));
    handle_.attributes.set("table", handle_.name);
  }

  const std::string& name() const { return handle_.name; }
  const Attributes& attributes() const { return handle_.attributes; }
  bool is_mutable() const { return attributes().get<bool>("Mutable"); }

  /// Adds `pure_op`, which takes the table's parts and then `more`.
  Value apply(const char* pure_op, const Values& more = {}) const {
    Values inputs;
    for (const char* part : table_parts) inputs.push_back(op_->peek(name() + part));
    inputs.insert(inputs.end(), more.begin(), more.end());
    return op_->emit(pure_op, std::move(inputs), attributes());
  }

  /// Adds `pure_op` as `apply` does, and makes its outputs the table's new parts.
  void update(const char* pure_op, const Values& more) const {
    Value next = apply(pure_op, more);
    for (const char* part : table_parts) op_->write(name() + part, {next.node, next.output++});
  }

  void require_mutable() const {
    if (!is_mutable()) fail(Code::unimplemented, "table '{}' is not mutable", name());
  }

  void require_initializable() const {
    require(!is_mutable(), "table '{}' is mutable, and so has no initialiser", name());
  }

 private:
  Lowering* op_;
  GraphNode handle_;
};

Values find(Lowering& op) {
  return {Table(op).apply("_TableFind", {op.input(1), op.input(2)})};
}

Values lookup_size(Lowering& op) {
  return {Table(op).apply("_TableSize")};
}

Values export_entries(Lowering& op) {
  const Value keys = Table(op).apply("_TableExport");
  return {keys, {keys.node, 1}};
}

Values insert(Lowering& op) {
  const Table table(op);
  table.require_mutable();
  table.update("_TableInsert", {op.input(1), op.input(2)});
  return {};
}

Values remove_keys(Lowering& op) {
  const Table table(op);
  table.require_mutable();
  table.update("_TableRemove", {op.input(1)});
  return {};
}

Values import_entries(Lowering& op) {
  const Table table(op);
  table.update(table.is_mutable() ? "_TableImport" : "_TableFill", {op.input(1), op.input(2)});
  return {};
}

Values initialize(Lowering& op) {
  Table(op).require_initializable();
  return import_entries(op);
}

Values initialize_from_text(Lowering& op) {
  const Table table(op);
  table.require_initializable();
  Attributes attributes = op.attributes();
  for (const char* name : {"key_dtype", "value_dtype"}) {
    attributes.set(name, table.attributes().get<DType>(name));
  }
  for (const char* name : {"vocab_size", "offset"}) {
    attributes.set(name, op.attribute<std::int64_t>(name));
  }
  attributes.set("delimiter", op.attribute<std::string>("delimiter"));
  const Value keys = op.emit("_TextColumns", {op.input(1)}, std::move(attributes));
  table.update("_TableFillOnce", {keys, {keys.node, 1}});
  return {};
}

/// A variable is left without a value, and a table without entries.
Values destroy_resource(Lowering& op) {
  if (handle_kind(op.graph().nodes[op.input(0).node]) == HandleKind::table) {
    clear_table(op, Table(op).name());
  } else if (op.attribute<bool>("ignore_lookup_error")) {
    op.write(0, op.graph().add_constant(op.node().name, no_value()));
  } else {
    op.write(0, op.emit("_Discard", {op.read(0)}));
  }
  return {};
}

Tensors discard_value(const Operation& /*op*/) {
  return {no_value()};
}

Values refuse_file(Lowering& /*op*/) {
  fail(Code::unimplemented, "only a model's init op may read a file");
}

}  // namespace

bool declares_table(std::string_view op) {
  if (op.find("HashTable") == std::string_view::npos) return false;
  const OpDefinition* definition = find_op(op);
  return definition != nullptr && std::holds_alternative<LoweringRule>(definition->rule);
}

OpRegistrations lookup_table_ops() {
  constexpr Trait stateful = Trait::stateful;
  const std::string typed = "; key_dtype, value_dtype: type";
  const std::string declared =
      typed + ", container = '', shared_name = '', use_node_name_sharing = false";
  const std::string buckets =
      ", value_shape: shape = [], initial_num_buckets = 131072, max_load_factor = 0.8";
  const std::string columns =
      "; key_index, value_index: int, vocab_size = -1, delimiter = '\t', offset = 0";
  return {
      {"HashTable|MutableHashTable() -> table_handle: &string" + declared, declare},
      {"HashTableV2|MutableHashTableV2() -> table_handle: resource" + declared, declare},
      {"MutableHashTableOfTensors() -> table_handle: &string" + declared +
           ", value_shape: shape = []",
       declare},
      {"MutableHashTableOfTensorsV2() -> table_handle: resource" + declared +
           ", value_shape: shape = []",
       declare},
      {"MutableDenseHashTableV2(empty_key, deleted_key: key_dtype) -> table_handle: resource" +
           declared + buckets,
       declare_dense},
      {"AnonymousHashTable|AnonymousMutableHashTable() -> table_handle: resource" + typed, declare},
      {"AnonymousMutableHashTableOfTensors() -> table_handle: resource" + typed +
           ", value_shape: shape = []",
       declare},
      {"AnonymousMutableDenseHashTable(empty_key, deleted_key: key_dtype) "
       "-> table_handle: resource" +
           typed + buckets,
       declare_dense},
      {"DestroyResourceOp(resource: resource); ignore_lookup_error = true", destroy_resource,
       stateful},
      // It only keeps the read of a variable, which fails without a value, from being pruned.
      {"_Discard(value: T) -> output: resource", Family::metadata, discard_value},
      {"LookupTableFind(table_handle: &string, keys: Tin, default_value: Tout) -> values: Tout",
       find},
      {"LookupTableFindV2(table_handle: resource, keys: Tin, default_value: Tout) -> values: Tout",
       find},
      {"LookupTableSize(table_handle: &string) -> size: int64", lookup_size},
      {"LookupTableSizeV2(table_handle: resource) -> size: int64", lookup_size},
      {"LookupTableExport(table_handle: &string) -> keys: Tkeys, values: Tvalues", export_entries},
      {"LookupTableExportV2(table_handle: resource) -> keys: Tkeys, values: Tvalues",
       export_entries},
      {"LookupTableInsert(table_handle: &string, keys: Tin, values: Tout)", insert, stateful},
      {"LookupTableInsertV2(table_handle: resource, keys: Tin, values: Tout)", insert, stateful},
      {"LookupTableRemoveV2(table_handle: resource, keys: Tin)", remove_keys, stateful},
      {"LookupTableImport(table_handle: &string, keys: Tin, values: Tout)", import_entries,
       stateful},
      {"LookupTableImportV2(table_handle: resource, keys: Tin, values: Tout)", import_entries,
       stateful},
      {"InitializeTable(table_handle: &string, keys: Tkey, values: Tval)", initialize, stateful},
      {"InitializeTableV2(table_handle: resource, keys: Tkey, values: Tval)", initialize, stateful},
      {"InitializeTableFromTextFile(table_handle: &string, filename: string)" + columns,
       refuse_file, stateful},
      {"InitializeTableFromTextFileV2(table_handle: resource, filename: string)" + columns,
       refuse_file, stateful},
      {"_InitializeTableFromText(table_handle: resource, text: string)" + columns,
       initialize_from_text, stateful | Trait::loadable},
  };
}

}  // namespace troupe
