// Placeholders, control flow, and the ops on handles: variables, tables, lists and tensor arrays.
#include "devices/shapes/rules.hpp"
#include "devices/shapes/stand_ins.hpp"

namespace troupe::inference {
namespace {

void forward_input(const StaticTensor& input, StaticTensor& output) {
  output.shape = input.shape;
  output.contents = input.contents;
  output.is_uniform = input.is_uniform;
}

void check_default(Context& c) {
  merge_shapes(c.output().shape, c.shape(0));
}

/// The first Variable op cannot tell a scalar from an unknown shape.
void forget_scalar(Context& c) {
  if (rank_of(c.output().shape) == 0) c.set({});
}

void assign_partly(Context& c) {
  c.set(c.attribute<bool>("validate_shape") ? merge_shapes(c.shape(0), c.shape(1)) : c.shape(1));
}

void switch_partly(Context& c) {
  for (int i = 0; i < c.output_count(); ++i) forward_input(c.input(0), c.output(i));
}

void merge_branches(Context& c) {
  c.set(c.shape(0));
  for (int i = 1; i < c.input_count(); ++i) c.set(common_shape(c.output().shape, c.shape(i)));
}

/// A loop's variable may change its shape from one iteration to the next.
void enter_loop(Context& c) {
  forward_inputs(c);
  if (!c.attribute<bool>("is_constant")) c.set({});
}

void loop_results(Context& c) {
  if (!c.attributes().list<PartialShape>("output_shapes").empty()) return;
  for (int i = 0; i < c.output_count(); ++i) c.output(i).shape = c.shape(i);
}

/// A lookup's shape is worked out only for keys that are scalars.
void dense_table_values(Context& c) {
  if (rank_of(c.shape(0)) != 0) c.output().contents = {};
}

void list_element_shape(Context& c) {
  if (const int rank = rank_of(c.input(0).contents); rank >= 0) c.set({Ints{rank}});
}

void concatenate_list(Context& c) {
  const auto stated = c.attribute<PartialShape>("element_shape");
  c.set(merge_shapes(c.output().shape, with_size(stated, 0, unknown)));
}

void tensor_array_elements(Context& c) {
  StaticTensor& handle = c.output();
  handle.is_uniform =
      is_fully_known(handle.contents) || c.attribute<bool>("identical_element_shapes");
  if (!handle.is_uniform) handle.contents = {};
}

void tensor_array_gradient(Context& c) {
  const std::int64_t prepended = c.input_count() > 2 ? size_along(c.shape(2), 0) : 0;
  c.output().contents = join(of_rank(prepended), c.input(0).contents);
  c.output().is_uniform = c.input(0).is_uniform;
}

void gather_tensor_array(Context& c) {
  if (c.input(0).is_uniform) c.set(join(c.shape(1), c.input(0).contents));
}

}  // namespace

void forward_inputs(Context& c) {
  for (int i = 0; i < c.output_count(); ++i) forward_input(c.input(i), c.output(i));
}

RuleRegistrations state_rules() {
  return {
      {"Const Placeholder PlaceholderV2 VariableV2 TemporaryVariable FakeParam", "-> [@shape]"},
      {"PlaceholderWithDefault", "-> [@shape]", check_default},
      {"Variable", "-> [@shape]", forget_scalar},
      {"Assign", "", assign_partly},
      {"AssignAdd AssignSub", "", merge_inputs},
      {"VarHandleOp", "-> []&@shape&"},
      {"ReadVariableOp", "&S& -> [S]"},
      {"AssignVariableOp AssignAddVariableOp AssignSubVariableOp", "&S&, [S]"},
      {"RngReadAndSkip", "-> [3]"},

      {"Switch RefSwitch", "[*], []", switch_partly},
      {"Merge RefMerge", "-> [*], []", merge_branches},
      {"Enter", "", enter_loop},
      {"RefEnter Exit RefExit NextIteration RefNextIteration StopGradient PreventGradient Snapshot "
       "ZerosLike DestroyTemporaryVariable DeepCopy GuaranteeConst Copy CopyHost Print",
       "", forward_inputs},
      {"LoopCond CountUpTo", "[] -> []"},
      {"If StatelessIf Case StatelessCase OptionalGetValue IteratorGetNext", "-> [@output_shapes]"},
      {"While StatelessWhile", "-> [@output_shapes]", loop_results},

      {"HashTable MutableHashTable MutableHashTableOfTensors TensorArrayV2 TensorArrayGradV2",
       "-> [2]"},
      {"MutableHashTableV2 AnonymousMutableHashTable", "-> []&&"},
      {"MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors", "-> []&@value_shape&"},
      {"MutableDenseHashTableV2 AnonymousMutableDenseHashTable", "-> []&@value_shape&",
       dense_table_values},
      {"LookupTableFindV2", "[]&V&, [K] -> [K V]"},
      {"LookupTableExport", "-> [?], [*]"},

      {"EmptyTensorList TensorListReserve", "(E) -> []&E&"},
      {"TensorListFromTensor", "[? *], (E) -> []&E&"},
      {"TensorListScatter TensorListScatterV2", "[*], [*], (E) -> []&E&"},
      {"TensorListSplit", "[? *], (E) -> []&E&"},
      {"TensorListPushBack TensorListSetItem TensorListResize TensorListScatterIntoExistingList",
       "&E& -> []&E&"},
      {"TensorListPushBackBatch", "[n]&E&, [n *] -> [n]&E&"},
      {"TensorListConcatLists", "[S]&E&, [S]&E& -> [S]&E&"},
      {"TensorListPopBack", "&E& -> []&E&, [E]"},
      {"TensorListGetItem", "&E&, [*], (E) -> [E]"},
      {"TensorListGather", "&E&, [I], (E) -> [I E]"},
      {"TensorListStack", "&E&, (E) -> [@num_elements E]"},
      {"TensorListConcat", "&? R& -> [? R], [?]", concatenate_list},
      {"TensorListConcatV2", "&? R&, (? R) -> [? R], [?]"},
      {"TensorListElementShape", "", list_element_shape},

      {"TensorArrayV3", "[] -> [2]&@element_shape&, []", tensor_array_elements},
      {"TensorArrayGradV3 TensorArrayGradWithShape", "-> [2], []", tensor_array_gradient},
      {"TensorArrayReadV3", "&E&, [] -> [E]"},
      {"TensorArrayGatherV3", "[*], [n] -> [n @element_shape]", gather_tensor_array},
      {"TensorArrayConcatV2 TensorArrayConcatV3", "-> [*], [?]"},
      {"StackV2", "-> [2]"},
      {"StackPushV2", "[*], [S] -> [S]"},

      {"IsVariableInitialized VarIsInitializedOp ResourceCountUpTo HashTableV2 AnonymousHashTable "
       "LookupTableSize LookupTableSizeV2 TensorListLength TensorArrayWriteV2 TensorArrayWriteV3 "
       "TensorArrayScatterV2 TensorArrayScatterV3 TensorArraySplitV2 TensorArraySplitV3 "
       "TensorArraySizeV2 TensorArraySizeV3 OptionalFromValue OptionalHasValue OptionalNone ToBool "
       "DeviceIndex Timestamp",
       "-> []"},
  };
}

}  // namespace troupe::inference
