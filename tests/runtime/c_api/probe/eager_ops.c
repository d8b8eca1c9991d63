// The inputs, attributes and outputs of eager ops.
#include "eager_calls.h"

static void inputs(Handle x) {
  printf("%d ", TFE_NewOp(context, "NoSuchOp", status) == NULL);
  print_code("an unknown op");
  print_op("MatMul", eager_op("MatMul", HANDLES(x, x)));
  print_op("NoOp", eager_op("NoOp", NO_HANDLES));
  print_op("too few inputs", eager_op("MatMul", HANDLES(x)));
  print_op("two dtypes", eager_op("AddV2", HANDLES(x, INTS(SCALAR, 1))));
  print_op("a dtype that it does not take", eager_op("Sqrt", HANDLES(INTS(SCALAR, 1))));
  print_op("unequal shapes", eager_op("AddV2", HANDLES(x, FLOATS(DIMS(3), 1, 2, 3))));
  print_op("a bad index", eager_op("GatherV2", HANDLES(x, INTS(DIMS(1), 5), INTS(SCALAR, 0))));
  print_op("an int64 axis", eager_op("Sum", HANDLES(x, LONGS(SCALAR, 1))));
  print_op("two outputs", eager_op("Unique", HANDLES(INTS(DIMS(3), 4, 4, 2))));

  TFE_Op* op = eager_op("ConcatV2", NO_HANDLES);
  printf("%d ", TFE_OpGetInputLength(op, "values", status));
  print_code("a length that is not known yet");
  TFE_OpAddInputList(op, HANDLES(x, x, x), status);
  TFE_OpAddInput(op, INTS(SCALAR, 1), status);
  printf("%s of %d:", TFE_OpGetName(op, status), TFE_OpGetFlatInputCount(op, status));
  printf(" %d", TFE_OpGetFlatInput(op, 1, status) == x && TFE_OpGetContext(op, status) == context);
  printf(" %d", TFE_OpGetInputLength(op, "values", status));
  printf(" %d", TFE_OpGetInputLength(op, "axis", status));
  printf(" %d\n", TFE_OpGetOutputLength(op, "output", status));
  printf("%d ", TFE_OpGetOutputLength(op, "values", status));
  print_code("an unknown output");
  print_op("a list", op);

  op = eager_op("AddN", HANDLES(x, x));
  TFE_OpSetAttrInt(op, "N", 2);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  print_op("a list, one by one", op);
  print_op("a list, one by one, without attributes", eager_op("AddN", HANDLES(x, x)));
  op = eager_op("IdentityN", NO_HANDLES);
  TFE_OpAddInputList(op, HANDLES(x, STRINGS(SCALAR, "text")), status);
  print_op("a list of dtypes", op);
  op = eager_op("DynamicStitch", NO_HANDLES);
  // TensorFlow would infer this from the wrong input.
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  TFE_OpAddInputList(op, HANDLES(INTS(DIMS(1), 1), INTS(DIMS(1), 0)), status);
  TFE_OpAddInputList(op, HANDLES(FLOATS(DIMS(1), 5), FLOATS(DIMS(1), 6)), status);
  print_op("two lists", op);
  op = eager_op("Neg", NO_HANDLES);
  TFE_OpAddInputList(op, HANDLES(x), status);
  print_code("a list for a single input");
  TFE_DeleteOp(op);
}

static void outputs_and_reuse(Handle x) {
  TFE_Op* op = eager_op("Split", HANDLES(INTS(SCALAR, 0), x));
  TFE_OpSetAttrInt(op, "num_split", 2);
  printf("outputs: %d\n", TFE_OpGetOutputLength(op, "output", status));
  Handle outputs[2] = {NULL, NULL};
  int count = 1;
  TFE_Execute(op, outputs, &count, status);
  print_code("too little room");
  printf("count %d, inputs %d\n", count, TFE_OpGetFlatInputCount(op, status));
  print_op("with more room", op);

  op = eager_op("MatMul", HANDLES(x, x));
  TFE_OpSetAttrBool(op, "transpose_a", true);
  print_execution("first execution", op);
  print_execution("again, without inputs", op);
  for (int i = 0; i < 2; ++i) TFE_OpAddInput(op, FLOATS(DIMS(2, 1), 1, 2), status);
  print_execution("again, with new inputs", op);
  for (int i = 0; i < 2; ++i) TFE_OpAddInput(op, INTS(DIMS(1, 1), 3), status);
  print_execution("again, with another dtype", op);
  TFE_OpReset(op, "MatMul", "/cpu:1", status);
  printf("reset: '%s' %d\n", TFE_OpGetDevice(op, status), TFE_OpGetFlatInputCount(op, status));
  for (int i = 0; i < 2; ++i) TFE_OpAddInput(op, x, status);
  print_execution("after a reset", op);
  TFE_OpReset(op, "NoSuchOp", NULL, status);
  print_code("reset to an unknown op");
  TFE_DeleteOp(op);

  op = eager_op("AddV2", HANDLES(x, FLOATS(DIMS(3), 1, 2, 3)));
  count = 2;
  TFE_Execute(op, outputs, &count, status);
  printf("after a failure: count %d, null %d,", count, outputs[0] == NULL);
  printf(" inputs %d\n", TFE_OpGetFlatInputCount(op, status));
  TFE_DeleteOp(op);
}

static void attribute_rules(Handle x) {
  TFE_Op* op = eager_op("Neg", HANDLES(x));
  TFE_OpSetAttrInt(op, "unknown", 1);
  TFE_OpSetAttrBoolList(op, "flags", (unsigned char[]){1, 0}, 2);
  set_text(op, "_private", "text");
  TFE_OpSetAttrType(op, "T", TF_INT32);
  print_op("unknown attributes, and one that has been inferred", op);
  op = eager_op("Neg", NO_HANDLES);
  TFE_OpSetAttrType(op, "T", TF_INT32);
  TFE_OpAddInput(op, x, status);
  print_op("an attribute that the input contradicts", op);
  op = eager_op("MatMul", HANDLES(x, x));
  TFE_OpSetAttrBool(op, "transpose_a", false);
  TFE_OpSetAttrBool(op, "transpose_a", true);
  TFE_OpSetAttrBool(op, "transpose_b", true);
  TFE_OpSetAttrBool(op, "transpose_b", false);
  print_op("attributes that are set twice", op);
  op = eager_op("MatMul", HANDLES(x, x));
  TFE_OpSetAttrInt(op, "transpose_a", 1);
  print_op("an attribute of the wrong kind", op);
  print_op("a missing dtype", eager_op("Cast", HANDLES(x)));
  print_op("a missing length", eager_op("Split", HANDLES(INTS(SCALAR, 0), x)));
  print_op("a missing string", eager_op("MirrorPad", HANDLES(x, INTS(DIMS(2, 2), 0, 0, 0, 0))));

  const char* const names[][2] = {
      {"Conv2D", "strides"}, {"Conv2D", "padding"},    {"Conv2D", "T"},      {"LeakyRelu", "alpha"},
      {"Const", "value"},    {"EnsureShape", "shape"}, {"Sum", "keep_dims"}, {"While", "cond"},
      {"IdentityN", "T"},    {"Neg", "unknown"},       {"NoSuchOp", "T"},
  };
  for (int i = 0; i < COUNT(names); ++i) {
    unsigned char is_list = 2;
    const int type = TFE_OpNameGetAttrType(context, names[i][0], names[i][1], &is_list, status);
    printf("%s.%s: %d %d, code %d\n", names[i][0], names[i][1], type, is_list, TF_GetCode(status));
  }
}

static TFE_Op* convolution(const char* padding) {
  TFE_Op* op = eager_op(
      "Conv2D", HANDLES(FLOATS(DIMS(1, 2, 2, 1), 1, 2, 3, 4), FLOATS(DIMS(1, 2, 1, 1), 1, 10)));
  TFE_OpSetAttrIntList(op, "strides", DIMS(1, 1, 1, 1));
  set_text(op, "padding", padding);
  TFE_OpSetAttrIntList(op, "explicit_paddings", NULL, 0);
  TFE_OpSetAttrIntList(op, "dilations", DIMS(1, 1, 1, 1));
  TFE_OpSetAttrBool(op, "use_cudnn_on_gpu", true);
  set_text(op, "data_format", "NHWC");
  return op;
}

static void attribute_kinds(Handle x) {
  print_op("every attribute", convolution("SAME"));
  print_op("a string that is not allowed", convolution("SOME"));
  TFE_Op* op = eager_op("LeakyRelu", HANDLES(FLOATS(SCALAR, -2)));
  TFE_OpSetAttrFloat(op, "alpha", 0.25F);
  print_op("a float", op);
  op = eager_op("Bucketize", HANDLES(x));
  TFE_OpSetAttrFloatList(op, "boundaries", (float[]){1.5F, 3.5F}, 2);
  print_op("floats", op);
  op = eager_op("Squeeze", HANDLES(FLOATS(DIMS(1, 1), 1)));
  TFE_OpSetAttrFloatList(op, "squeeze_dims", NULL, 0);
  print_op("an empty list of another kind", op);
  for (int rank = -1; rank <= 2; ++rank) {
    op = eager_op("EnsureShape", HANDLES(x));
    TFE_OpSetAttrShape(op, "shape", (int64_t[]){-1, 2}, rank, status);
    print_op("a shape", op);
  }
  op = eager_op("EnsureShape", HANDLES(x));
  TFE_OpSetAttrShape(op, "shape", (int64_t[300]){0}, 300, status);
  print_code("too many dimensions");
  TFE_DeleteOp(op);

  op = eager_op("Const", NO_HANDLES);
  TF_Tensor* value = new_numbers(TF_INT32, DIMS(2), (int32_t[]){1, 2});
  TFE_OpSetAttrTensor(op, "value", value, status);
  memset(TF_TensorData(value), 0, TF_TensorByteSize(value));
  TF_DeleteTensor(value);
  TFE_OpSetAttrType(op, "dtype", TF_INT32);
  print_op("a tensor", op);

  op = eager_op("Cast", HANDLES(x));
  TFE_OpSetAttrValueProto(op, "DstT", "\xff", 1, status);
  print_code("a damaged AttrValue");
  TFE_OpSetAttrValueProto(op, "DstT", "\x30\x09", 2, status);
  print_op("an AttrValue", op);

  op = eager_op("ParseSingleExample", HANDLES(STRINGS(SCALAR, "")));
  TFE_OpAddInputList(op, HANDLES(FLOATS(DIMS(2), 1, 2), LONGS(SCALAR, 3)), status);
  TFE_OpSetAttrInt(op, "num_sparse", 0);
  TFE_OpSetAttrStringList(op, "sparse_keys", NULL, NULL, 0);
  TFE_OpSetAttrTypeList(op, "sparse_types", NULL, 0);
  TFE_OpSetAttrStringList(op, "dense_keys", (const void*[]){"a", "bc"}, (size_t[]){1, 2}, 2);
  TFE_OpSetAttrShapeList(op, "dense_shapes", (const int64_t*[]){(int64_t[]){2}, NULL},
                         (int[]){1, 0}, 2, status);
  print_op("lists of strings, dtypes and shapes", op);
}

void eager_ops(void) {
  open_context(false, TFE_DEVICE_PLACEMENT_SILENT);
  Handle x = FLOATS(DIMS(2, 2), 1, 2, 3, 4);
  inputs(x);
  outputs_and_reuse(x);
  attribute_rules(x);
  attribute_kinds(x);
  close_context();
}
