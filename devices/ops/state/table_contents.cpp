// The pure ops on a table's keys, values and slots.
#include "devices/ops/state/table_contents.hpp"

#include <farmhash.h>

#include <bit>

#include "devices/ops/schema/lowering.hpp"
#include "devices/ops/state/growing_rows.hpp"
#include "devices/ops/state/tables.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr int given_keys = TableType::parts;
constexpr int given_values = TableType::parts + 1;
constexpr std::array reserved_keys{"EmptyKey", "DeletedKey"};
constexpr std::int64_t max_rows = 1 << 30;

std::int64_t slots_for(const TableType& type, std::int64_t rows) {
  if (rows > max_rows) {
    fail(Code::resource_exhausted, "table '{}' cannot hold {} keys", type.name, rows);
  }
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::size_t>((2 * rows) + 1)));
}

/// A table's next contents, as pointers into the tensors that they come from.
class Entries {
 public:
  struct Entry {
    const std::byte* key;
    const std::byte* value;
  };

  Entries(const TableType& type, std::int64_t capacity)
      : type_(&type), slots_(slots_for(type, capacity), -1) {}

  std::string_view key_of(const Entry& entry) const { return Elements(type_->key, entry.key)[0]; }
  bool contains(const Entry& entry) const { return slots_[slot_of(entry)] >= 0; }

  /// Returns the value that the entry replaces, or the entry's own if its key is new.
  const std::byte* put(const Entry& entry) {
    std::int32_t& row = slots_[slot_of(entry)];
    if (row >= 0) return std::exchange(entries_[row].value, entry.value);
    row = static_cast<std::int32_t>(entries_.size());
    entries_.push_back(entry);
    return entry.value;
  }

  std::span<const Entry> all() const { return entries_; }

  Tensors parts() const {
    return {collect(&Entry::key, type_->key, {}), collect(&Entry::value, type_->value, type_->row),
            Tensor::from(slots_)};
  }

 private:
  std::size_t slot_of(const Entry& entry) const {
    return find_slot(slots_, key_of(entry), std::ssize(entries_),
                     [&](std::int64_t row) { return key_of(entries_[row]); })
        .position;
  }

  Tensor collect(const std::byte* Entry::* field, DType dtype, const Shape& row) const {
    const TensorBuilder draft(dtype, followed_by({std::ssize(entries_)}, row, 0));
    const RowMover mover(dtype, row.elements());
    for (std::int64_t i = 0; i < std::ssize(entries_); ++i) {
      mover.copy(entries_[i].*field, 0, draft.data, i);
    }
    return draft.tensor;
  }

  const TableType* type_;
  std::vector<Entry> entries_;
  std::vector<std::int32_t> slots_;
};

/// Visits the keys of input `keys`, with the values of the next input if there is one.
void for_each_entry(const Operation& op, const TableType& type, int keys,
                    FunctionRef<void(const Entries::Entry&)> visit) {
  const auto start = [&](int i) { return static_cast<const std::byte*>(op.value(i).data()); };
  const bool has_values = keys + 1 < op.input_count();
  Entries::Entry entry{start(keys), has_values ? start(keys + 1) : nullptr};
  const std::size_t row_bytes = has_values ? type.row_bytes() : 0;
  for (std::int64_t left = op.shape(keys).elements(); left > 0; --left) {
    visit(entry);
    entry = {entry.key + size_of(type.key), entry.value + row_bytes};
  }
}

std::int64_t count_keys(const Operation& op, const TableType& type) {
  require(op.dtype(given_keys) == type.key, "table '{}' has keys of {}, not {}", type.name,
          type.key, op.dtype(given_keys));
  return op.shape(given_keys).elements();
}

std::int64_t count_entries(const Operation& op, const TableType& type) {
  const TensorType expected{type.value, type.values_for(op.shape(given_keys))};
  require(op.input(given_values) == expected, "keys of shape {} need values of {}, not {}",
          op.shape(given_keys), to_string(expected), to_string(op.input(given_values)));
  return count_keys(op, type);
}

/// `part` with one field of `added` as further rows. It is copied if it has no room for them, or if
/// the caller `will_overwrite` some of its rows.
Tensor extended(const Tensor& part, std::span<const Entries::Entry> added,
                const std::byte* Entries::Entry::* field, bool will_overwrite) {
  if (added.empty() && !will_overwrite) return part;
  std::int64_t rows = part.shape()[0];
  const std::int64_t wanted = rows + std::ssize(added);
  auto memory = will_overwrite ? nullptr : GrowingRows::claim(part, rows, wanted);
  if (!memory) {
    const std::int64_t capacity = will_overwrite ? wanted : wanted + (wanted / 2);
    memory = std::make_shared<GrowingRows>(
        TensorBuilder(part.dtype(), followed_by({capacity}, part.shape(), 1)), wanted);
    memory->write(part.data(), 0, rows);
  }
  for (const Entries::Entry& entry : added) memory->write(entry.*field, rows++, 1);
  return Buffer::view(std::move(memory), {part.dtype(), followed_by({wanted}, part.shape(), 1)});
}

/// The index of `keys`, given the `slots` of the table's present rows.
Tensor extended_index(const Tensor& slots, const Tensor& keys, const TableType& type) {
  const std::int64_t rows = keys.shape()[0];
  if (rows == type.rows) return slots;
  const std::int64_t size = slots_for(type, rows);
  auto memory = size == slots.shape()[0] ? GrowingRows::claim(slots, type.rows, rows) : nullptr;
  const std::int64_t indexed = memory ? type.rows : 0;
  if (!memory) {
    const TensorBuilder draft(DType::int32, {size});
    std::fill_n(draft.as<std::int32_t>(), size, -1);
    memory = std::make_shared<GrowingRows>(draft, rows);
  }
  const std::span index(reinterpret_cast<std::int32_t*>(memory->data()), size);
  const Elements stored(keys);
  for (std::int64_t row = indexed; row < rows; ++row) {
    const Slot slot = find_slot(index, stored[row], row, [&](std::int64_t i) { return stored[i]; });
    std::atomic_ref(index[slot.position])
        .store(static_cast<std::int32_t>(row), std::memory_order_relaxed);
  }
  return Buffer::view(std::move(memory), {DType::int32, {size}});
}

/// A new key takes constant time on average. New values for present keys cost one copy of the
/// values, because a call that fails must leave the table as it was.
Tensors insert_few(const Operation& op, const TableType& type, std::int64_t count) {
  Entries added(type, count);
  std::vector<std::pair<std::int32_t, const std::byte*>> replaced;
  const Elements stored(op.value(0));
  for_each_entry(op, type, given_keys, [&](const auto& entry) {
    const std::string_view key = added.key_of(entry);
    type.require_unreserved(key);
    const Slot slot = find_slot(op.value(2).values<std::int32_t>(), key, type.rows,
                                [&](std::int64_t row) { return stored[row]; });
    if (slot.row < 0) {
      added.put(entry);
    } else {
      replaced.emplace_back(slot.row, entry.value);
    }
  });
  const Tensor keys = extended(op.value(0), added.all(), &Entries::Entry::key, false);
  const Tensor values =
      extended(op.value(1), added.all(), &Entries::Entry::value, !replaced.empty());
  for (const auto& [row, value] : replaced) {
    static_cast<GrowingRows&>(*Buffer::shared(values)).write(value, row, 1);
  }
  return {keys, values, extended_index(op.value(2), keys, type)};
}

Tensors table_insert(const Operation& op) {
  const TableType type(op);
  const std::int64_t count = count_entries(op, type);
  if (count < type.rows) return insert_few(op, type, count);
  Entries entries(type, type.rows + count);
  for (const int keys : {0, given_keys}) {
    for_each_entry(op, type, keys, [&](const auto& entry) {
      type.require_unreserved(entries.key_of(entry));
      entries.put(entry);
    });
  }
  return entries.parts();
}

Tensors table_remove(const Operation& op) {
  const TableType type(op);
  Entries removed(type, count_keys(op, type));
  for_each_entry(op, type, given_keys, [&](const auto& entry) {
    type.require_unreserved(removed.key_of(entry));
    removed.put(entry);
  });
  Entries kept(type, type.rows);
  for_each_entry(op, type, 0, [&](const auto& entry) {
    if (!removed.contains(entry)) kept.put(entry);
  });
  return kept.parts();
}

Tensors table_import(const Operation& op) {
  const TableType type(op);
  const std::int64_t count = count_keys(op, type);
  if (type.reserved.empty()) {
    count_entries(op, type);
  } else {
    // A dense table is saved as matrices of all its buckets, the unused ones too.
    op.require_type(given_values, {type.value, {count, type.row.elements()}});
  }
  Entries entries(type, count);
  for_each_entry(op, type, given_keys, [&](const auto& entry) {
    if (!type.is_reserved(entries.key_of(entry))) entries.put(entry);
  });
  return entries.parts();
}

Tensors fill_once(const Operation& op) {
  const TableType type(op);
  const std::int64_t count = count_entries(op, type);
  if (type.is_filled) return {op.value(0), op.value(1), op.value(2)};
  Entries entries(type, count);
  for_each_entry(op, type, given_keys, [&](const auto& entry) {
    if (Elements(type.value, entries.put(entry))[0] == Elements(type.value, entry.value)[0]) return;
    const auto row = (entry.key - static_cast<const std::byte*>(op.value(given_keys).data())) /
                     size_of(type.key);
    fail(Code::failed_precondition, "table '{}' is given two values for the key {}", type.name,
         to_string(op.value(given_keys).reshaped({count}).rows(row, 1).reshaped({})));
  });
  return entries.parts();
}

Tensors table_fill(const Operation& op) {
  const TableType type(op);
  const std::int64_t count = count_entries(op, type);
  require(count > 0, "table '{}' cannot be initialised with no keys", type.name);
  if (type.is_filled && count != type.rows) {
    fail(Code::failed_precondition, "table '{}' was already initialised, with {} keys and not {}",
         type.name, type.rows, count);
  }
  return fill_once(op);
}

Tensors table_export(const Operation& op) {
  const TableType type(op);
  if (!type.reserved.empty()) fail(Code::unimplemented, "a dense table cannot be exported");
  if (type.is_filled) return {op.value(0), op.value(1)};
  if (!type.is_mutable) fail(Code::aborted, "table '{}' is not initialised", type.name);
  Tensors parts = Entries(type, 0).parts();
  parts.pop_back();
  return parts;
}

Tensors table_size(const Operation& op) {
  return {Tensor::scalar(TableType(op).rows)};
}

Types table_find(const Operation& op) {
  const TableType type(op);
  count_keys(op, type);
  const TensorType found{type.value, type.values_for(op.shape(given_keys))};
  const TensorType& fallback = op.input(given_values);
  require(fallback == found || fallback == TensorType{type.value, type.row},
          "the default must be {} or {}, not {}", to_string(TensorType{type.value, type.row}),
          to_string(found), to_string(fallback));
  if (!type.is_mutable && !type.is_filled) {
    fail(Code::failed_precondition, "table '{}' is not initialised", type.name);
  }
  return {found};
}

}  // namespace

void check_table_type(const Attributes& handle) {
  const auto key = handle.get<DType>("key_dtype");
  const TensorType value{handle.get<DType>("value_dtype"),
                         Shape(handle.get("value_shape", PartialShape()).dims.value_or(Ints()))};
  if ((key != DType::string && key != DType::int32 && key != DType::int64) ||
      size_of(value.dtype) == 0 || value.dtype == DType::variant ||
      (!handle.get<bool>("Mutable") && value.shape.rank() > 0)) {
    fail(Code::unimplemented, "a table from {} to {} is not supported", key, to_string(value));
  }
  std::set<std::string_view> reserved;
  for (const char* attribute : reserved_keys) {
    if (!handle.has(attribute)) continue;
    const auto& marker = handle.get<Tensor>(attribute);
    require(type_of(marker) == TensorType{key}, "the table reserves a key that is not {}", key);
    require(reserved.insert(Elements(marker)[0]).second,
            "the table's empty and deleted keys must differ");
  }
}

TableType::TableType(const Operation& op)
    : name(op.attributes().get<std::string>("table")),
      key(op.attributes().get<DType>("key_dtype")),
      value(op.attributes().get<DType>("value_dtype")),
      row(op.attributes().get("value_shape", PartialShape()).dims.value_or(Ints())),
      is_mutable(op.attributes().get<bool>("Mutable")),
      is_filled(!is_no_value(op.input(0))) {
  check_table_type(op.attributes());
  for (const char* attribute : reserved_keys) {
    if (!op.attributes().has(attribute)) continue;
    reserved.emplace_back(Elements(op.attributes().get<Tensor>(attribute))[0]);
  }
  if (!is_filled) return;
  rows = op.shape(0).elements();
  op.require_type(0, {key, {rows}});
  op.require_type(1, {value, values_for({rows})});
  op.require_type(2, {DType::int32, {std::max<std::int64_t>(op.shape(2).elements(), 1)}});
}

Shape TableType::values_for(const Shape& keys) const {
  return followed_by(keys, row, 0);
}

bool TableType::is_reserved(std::string_view candidate) const {
  return std::ranges::find(reserved, candidate) != reserved.end();
}

void TableType::require_unreserved(std::string_view candidate) const {
  require(!is_reserved(candidate), "table '{}' does not take its empty or deleted key", name);
}

Slot find_slot(std::span<const std::int32_t> slots, std::string_view key, std::int64_t rows,
               FunctionRef<std::string_view(std::int64_t)> key_of_row) {
  const std::size_t mask = slots.size() - 1;
  std::size_t position = util::Fingerprint64(key.data(), key.size()) & mask;
  for (std::size_t probes = 0; probes < slots.size(); ++probes, position = (position + 1) & mask) {
    const std::int32_t row =
        std::atomic_ref(const_cast<std::int32_t&>(slots[position])).load(std::memory_order_relaxed);
    if (row < 0 || (row < rows && key_of_row(row) == key)) return {position, row};
  }
  fail(Code::invalid_argument, "a table's index is damaged");
}

OpRegistrations table_contents_ops() {
  // The parts of a table that was never filled are `no_value()`, so they may have any dtypes.
  const std::string table = "(table_keys: K, table_values: V, slots: S";
  const std::string next_table = ") -> table_keys: K, table_values: V, slots: S";
  const std::string entries = ", keys: Tin, values: Tout";
  return {
      {"_TableFind" + table + ", keys: Tin, default_value: Tout) -> values: Tout", table_find},
      {"_TableSize" + table + ") -> size: int64", Family::metadata, table_size},
      {"_TableExport" + table + ") -> keys: K, values: V", table_export},
      {"_TableInsert" + table + entries + next_table, table_insert},
      {"_TableRemove" + table + ", keys: Tin" + next_table, table_remove},
      {"_TableImport" + table + entries + next_table, table_import},
      {"_TableFill" + table + entries + next_table, table_fill},
      // This one leaves a table that has been filled as it is.
      {"_TableFillOnce" + table + entries + next_table, fill_once},
  };
}

}  // namespace troupe
