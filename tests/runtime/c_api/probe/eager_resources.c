// Variables, tables, lists and files, as eager ops use them.
#include "eager_calls.h"

static void variables(void) {
  Handle v = new_variable("v");
  print_handle("a variable", v);
  printf("on %s\n", TFE_TensorHandleDeviceName(v, status));
  print_op("initialised", eager_op("VarIsInitializedOp", HANDLES(v)));
  print_op("assign", eager_op("AssignVariableOp", HANDLES(v, FLOATS(DIMS(3), 1, 2, 3))));
  Handle before = output_of(reading_of(v));
  print_op("add", eager_op("AssignAddVariableOp", HANDLES(v, FLOATS(DIMS(3), 1, 1, 1))));
  print_op("scatter",
           eager_op("ResourceScatterUpdate", HANDLES(v, INTS(DIMS(1), 2), FLOATS(DIMS(1), 9))));
  print_handle("read before", before);
  print_op("read by name", reading_of(new_variable("v")));
  print_op("read through a copy",
           reading_of(keep_handle(TFE_TensorHandleCopyToDevice(v, context, "CPU:0", status))));
  print_op("shape", eager_op("VariableShape", HANDLES(v)));
  print_op("a tensor for a variable", reading_of(FLOATS(SCALAR, 1)));
  print_op("a variable for a tensor", eager_op("Neg", HANDLES(v)));

  Handle first = new_variable(NULL);
  Handle second = new_variable(NULL);
  Handle value = FLOATS(DIMS(2), 1, 2);
  output_of(eager_op("AssignVariableOp", HANDLES(first, value)));
  output_of(eager_op("ResourceScatterAdd", HANDLES(first, INTS(DIMS(1), 0), FLOATS(DIMS(1), 5))));
  print_op("anonymous", reading_of(first));
  print_handle("its initial value", value);
  print_op("another anonymous one", eager_op("VarIsInitializedOp", HANDLES(second)));
  print_op("destroy", eager_op("DestroyResourceOp", HANDLES(v)));
  print_op("destroyed", eager_op("VarIsInitializedOp", HANDLES(v)));
}

static void variable_errors(void) {
  Handle v = new_variable("w");
  print_op("uninitialised", reading_of(v));
  output_of(eager_op("AssignVariableOp", HANDLES(v, FLOATS(DIMS(2), 1, 2))));
  print_op("another dtype", eager_op("AssignVariableOp", HANDLES(v, INTS(SCALAR, 1))));
  print_op("another shape", eager_op("AssignAddVariableOp", HANDLES(v, FLOATS(DIMS(3), 1, 2, 3))));
  TFE_Op* op = eager_op("ReadVariableOp", HANDLES(v));
  TFE_OpSetAttrType(op, "dtype", TF_INT32);
  print_op("read as another dtype", op);
  print_op("unchanged", reading_of(v));
}

static void tables(void) {
  const char* const kinds[] = {"HashTableV2", "MutableHashTableV2"};
  for (int i = 0; i < COUNT(kinds); ++i) {
    TFE_Op* op = eager_op(kinds[i], NO_HANDLES);
    TFE_OpSetAttrType(op, "key_dtype", TF_STRING);
    TFE_OpSetAttrType(op, "value_dtype", TF_INT64);
    set_text(op, "shared_name", kinds[i]);
    Handle table = output_of(op);
    print_handle(kinds[i], table);
    print_op("fill", eager_op(i == 0 ? "LookupTableImportV2" : "LookupTableInsertV2",
                              HANDLES(table, STRINGS(DIMS(2), "a", "b"), LONGS(DIMS(2), 1, 2))));
    print_op("find", eager_op("LookupTableFindV2",
                              HANDLES(table, STRINGS(DIMS(2), "b", "c"), LONGS(SCALAR, -1))));
    print_op("size", eager_op("LookupTableSizeV2", HANDLES(table)));
  }
}

static void lists(void) {
  Handle shape = INTS(DIMS(1), 2);
  TFE_Op* op = eager_op("EmptyTensorList", HANDLES(shape, INTS(SCALAR, -1)));
  TFE_OpSetAttrType(op, "element_dtype", TF_FLOAT);
  Handle empty = output_of(op);
  print_handle("a list", empty);
  Handle one = output_of(eager_op("TensorListPushBack", HANDLES(empty, FLOATS(DIMS(2), 1, 2))));
  Handle two = output_of(eager_op("TensorListPushBack", HANDLES(one, FLOATS(DIMS(2), 3, 4))));
  print_op("an earlier list", eager_op("TensorListLength", HANDLES(one)));
  op = eager_op("TensorListStack", HANDLES(two, shape));
  TFE_OpSetAttrType(op, "element_dtype", TF_FLOAT);
  print_op("stacked", op);
  op = eager_op("TensorListPopBack", HANDLES(two, shape));
  TFE_OpSetAttrType(op, "element_dtype", TF_FLOAT);
  print_op("popped", op);
}

static void files(void) {
  Handle path = STRINGS(SCALAR, "eager.txt");
  print_op("write", eager_op("WriteFile", HANDLES(path, STRINGS(SCALAR, "contents"))));
  TFE_Op* op = eager_op("ReadFile", HANDLES(path));
  print_op(TFE_OpGetName(op, status), op);

  Handle prefix = STRINGS(SCALAR, "eager_checkpoint");
  Handle names = STRINGS(DIMS(2), "x", "y");
  Handle slices = STRINGS(DIMS(2), "", "");
  op = eager_op("SaveV2", HANDLES(prefix, names, slices));
  TFE_OpSetAttrTypeList(op, "dtypes", (TF_DataType[]){TF_FLOAT, TF_INT32}, 2);
  TFE_OpAddInputList(op, HANDLES(FLOATS(DIMS(2), 1, 2), INTS(SCALAR, 3)), status);
  print_op("save", op);
  op = eager_op("RestoreV2", HANDLES(prefix, names, slices));
  TFE_OpSetAttrTypeList(op, "dtypes", (TF_DataType[]){TF_FLOAT, TF_INT32}, 2);
  print_op("restore", op);
}

void eager_resources(void) {
  for (int is_async = 0; is_async < 2; ++is_async) {
    printf("resources, async %d\n", is_async);
    open_context(is_async, TFE_DEVICE_PLACEMENT_SILENT);
    tables();
    lists();
    files();
    variables();
    if (!is_async) {
      variable_errors();
      print_op("a missing file", eager_op("ReadFile", HANDLES(STRINGS(SCALAR, "missing"))));
    }
    close_context();
  }
}
