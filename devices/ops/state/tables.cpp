// A lookup table is three variables: its keys, its values and the slots of a hash index. So it is
// shipped, folded and threaded through loops as any weights are.
#include "devices/ops/schema/lowering.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

using Values = std::vector<Value>;
using Effect = StatefulOp::Effect;

constexpr std::array parts{":keys", ":values", ":slots"};

Values declare(Lowering& op) {
  op.node().attributes.set("Mutable", op.node().op.starts_with("Mutable"));
  return {op.declare(HandleKind::table)};
}

/// Its inputs are the keys that mark TensorFlow's empty and deleted buckets.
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
    for (const char* part : parts) inputs.push_back(op_->peek(name() + part));
    inputs.insert(inputs.end(), more.begin(), more.end());
    return op_->emit(pure_op, std::move(inputs), attributes());
  }

  /// The same for an op that returns the next parts.
  void update(const char* pure_op, const Values& more) const {
    Value next = apply(pure_op, more);
    for (const char* part : parts) op_->write(name() + part, {next.node, next.output++});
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

Values remove(Lowering& op) {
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
  const Value keys = op.emit("_TextColumns", {op.input(1)}, std::move(attributes));
  table.update("_TableFillOnce", {keys, {keys.node, 1}});
  return {};
}

Values refuse_file(Lowering& /*op*/) {
  fail(Code::unimplemented, "only a model's init op may read a file");
}

}  // namespace

StatefulOps table_lowerings() {
  const std::vector<std::string_view> declared{
      "container",   "shared_name", "use_node_name_sharing", "key_dtype",
      "value_dtype", "value_shape", "initial_num_buckets",   "max_load_factor"};
  const std::vector<std::string_view> columns{"key_index", "value_index", "vocab_size", "delimiter",
                                              "offset"};
  // The first versions differ only in what a handle is.
  StatefulOps ops{
      {"HashTable", {0}, 0, Effect::none, declare, declared},
      {"MutableHashTable", {0}, 0, Effect::none, declare, declared},
      {"MutableHashTableOfTensors", {0}, 0, Effect::none, declare, declared},
      {"LookupTableFind", {3}, 1, Effect::none, find},
      {"LookupTableSize", {1}, 1, Effect::none, lookup_size},
      {"LookupTableExport", {1, 2}, 1, Effect::none, export_entries, {}, {"keys", "values"}},
      {"LookupTableInsert", {3, 0}, 1, Effect::updates, insert},
      {"LookupTableImport", {3, 0}, 1, Effect::updates, import_entries},
      {"InitializeTable", {3, 0}, 1, Effect::updates, initialize},
      {"InitializeTableFromTextFile", {2, 0}, 1, Effect::updates, refuse_file, columns},
  };
  for (StatefulOp op : StatefulOps(ops)) {
    op.name += "V2";
    ops.push_back(std::move(op));
  }
  ops.push_back({"MutableDenseHashTableV2", {2}, 0, Effect::none, declare_dense, declared});
  ops.push_back({"LookupTableRemoveV2", {2, 0}, 1, Effect::updates, remove});
  // What a loader makes of InitializeTableFromTextFile: it takes the file's contents.
  ops.push_back(
      {"_InitializeTableFromText", {2, 0}, 1, Effect::updates, initialize_from_text, columns});
  return ops;
}

}  // namespace troupe
