#include <inttypes.h>

#include "graphs.h"

/// TensorFlow's getters do nothing if the status still holds an earlier error.
static TF_Status* cleared(void) {
  TF_SetStatus(status, TF_OK, "");
  return status;
}

static void print_dims(const int64_t* dims, int64_t rank) {
  printf(" rank %" PRId64 ":", rank);
  for (int axis = 0; axis < rank; ++axis) printf(" %" PRId64, dims[axis]);
}

/// Room for a list of any type.
typedef struct {
  char text[256];
  void* strings[8];
  size_t lengths[8];
  int64_t ints[16];
  int64_t* shapes[8];
  int ranks[8];
  float floats[8];
  unsigned char flags[8];
  TF_DataType dtypes[8];
  TF_Tensor* tensors[8];
} Values;

static void read_one(TF_Operation* oper, const char* name, TF_AttrMetadata kind, Values* to) {
  switch (kind.type) {
    case TF_ATTR_STRING:
      TF_OperationGetAttrString(oper, name, to->text, sizeof to->text, cleared());
      to->strings[0] = to->text;
      to->lengths[0] = kind.total_size;
      break;
    case TF_ATTR_INT: TF_OperationGetAttrInt(oper, name, to->ints, cleared()); break;
    case TF_ATTR_FLOAT: TF_OperationGetAttrFloat(oper, name, to->floats, cleared()); break;
    case TF_ATTR_BOOL: TF_OperationGetAttrBool(oper, name, to->flags, cleared()); break;
    case TF_ATTR_TYPE: TF_OperationGetAttrType(oper, name, to->dtypes, cleared()); break;
    case TF_ATTR_SHAPE:
      TF_OperationGetAttrShape(oper, name, to->ints, COUNT(to->ints), cleared());
      to->shapes[0] = to->ints;
      to->ranks[0] = (int)kind.total_size;
      break;
    case TF_ATTR_TENSOR: TF_OperationGetAttrTensor(oper, name, to->tensors, cleared()); break;
    default: break;
  }
}

static void read_list(TF_Operation* oper, const char* name, TF_AttrType type, int count,
                      Values* to) {
  switch (type) {
    case TF_ATTR_STRING:
      TF_OperationGetAttrStringList(oper, name, to->strings, to->lengths, count, to->text,
                                    sizeof to->text, cleared());
      break;
    case TF_ATTR_INT: TF_OperationGetAttrIntList(oper, name, to->ints, count, cleared()); break;
    case TF_ATTR_FLOAT:
      TF_OperationGetAttrFloatList(oper, name, to->floats, count, cleared());
      break;
    case TF_ATTR_BOOL: TF_OperationGetAttrBoolList(oper, name, to->flags, count, cleared()); break;
    case TF_ATTR_TYPE: TF_OperationGetAttrTypeList(oper, name, to->dtypes, count, cleared()); break;
    case TF_ATTR_SHAPE:
      TF_OperationGetAttrShapeList(oper, name, to->shapes, to->ranks, count, to->ints,
                                   COUNT(to->ints), cleared());
      break;
    case TF_ATTR_TENSOR:
      TF_OperationGetAttrTensorList(oper, name, to->tensors, count, cleared());
      break;
    default: break;
  }
}

static void print_value(TF_AttrType type, const Values* values, int i) {
  switch (type) {
    case TF_ATTR_STRING:
      printf(" '%.*s'", (int)values->lengths[i], (char*)values->strings[i]);
      break;
    case TF_ATTR_INT: printf(" %" PRId64, values->ints[i]); break;
    case TF_ATTR_FLOAT: printf(" %.6e", values->floats[i]); break;
    case TF_ATTR_BOOL: printf(" %d", values->flags[i]); break;
    case TF_ATTR_TYPE: printf(" %d", (int)values->dtypes[i]); break;
    case TF_ATTR_SHAPE: print_dims(values->shapes[i], values->ranks[i]); break;
    case TF_ATTR_TENSOR:
      print_tensor(" tensor", values->tensors[i]);
      TF_DeleteTensor(values->tensors[i]);
      break;
    default: break;
  }
}

void print_attribute(TF_Operation* oper, const char* name) {
  const TF_AttrMetadata kind = TF_OperationGetAttrMetadata(oper, name, cleared());
  require_ok(name);
  printf("  %s, type %d, list %d of %" PRId64 ", size %" PRId64 ":", name, (int)kind.type,
         kind.is_list, kind.list_size, kind.total_size);
  Values values;
  const int count = kind.is_list ? (int)kind.list_size : 1;
  kind.is_list ? read_list(oper, name, kind.type, count, &values)
               : read_one(oper, name, kind, &values);
  require_ok(name);
  for (int i = 0; i < count; ++i) print_value(kind.type, &values, i);
  printf("\n");
}

static void set_plain_values(TF_OperationDescription* description) {
  TF_SetAttrString(description, "_string", "abcdef", 5);
  TF_SetAttrString(description, "_no_string", NULL, 0);
  TF_SetAttrStringList(description, "_strings", (const void*[]){"ab", "", "cde"},
                       (size_t[]){2, 0, 3}, 3);
  TF_SetAttrInt(description, "_int", INT64_MIN);
  TF_SetAttrIntList(description, "_ints", DIMS(3, -4, 5));
  TF_SetAttrFloat(description, "_float", 0.25F);
  TF_SetAttrFloatList(description, "_floats", (float[]){1.5F, -2}, 2);
  TF_SetAttrBool(description, "_bool", 2);
  TF_SetAttrBoolList(description, "_bools", (unsigned char[]){0, 7}, 2);
  TF_SetAttrType(description, "_type", TF_HALF);
  TF_SetAttrTypeList(description, "_types", (TF_DataType[]){TF_STRING, TF_INT8}, 2);
  TF_SetAttrShape(description, "_shape", DIMS(-1, 0, 3));
  TF_SetAttrShape(description, "_scalar", SCALAR);
  TF_SetAttrShape(description, "_unknown", NULL, -1);
  TF_SetAttrShapeList(description, "_shapes", (const int64_t*[]){(int64_t[]){2, -1}, NULL, NULL},
                      (int[]){2, -1, 0}, 3);
  TF_SetAttrFuncName(description, "_function", "fun", 2);
  TF_SetAttrPlaceholder(description, "_placeholder", "T");
}

static void set_encoded_values(TF_OperationDescription* description) {
  TF_Tensor* tensors[] = {
      new_numbers(TF_INT64, DIMS(2), (int64_t[]){8, 9}),
      new_strings(DIMS(1, 2), (const char*[]){"a", "a string too long to be inline"}),
      new_numbers(TF_FLOAT, DIMS(0, 2), NULL)};
  TF_SetAttrTensor(description, "_tensor", tensors[1], status);
  print_code("a tensor");
  TF_SetAttrTensorList(description, "_tensors", tensors, COUNT(tensors), status);
  print_code("tensors");
  for (int i = 0; i < COUNT(tensors); ++i) TF_DeleteTensor(tensors[i]);

  const char* const vector = "\x12\x02\x08\x07";
  TF_SetAttrTensorShapeProto(description, "_proto", vector, 4, status);
  print_code("a shape's bytes");
  TF_SetAttrTensorShapeProto(description, "_damaged", vector, 3, status);
  print_code("a damaged shape");
  const void* protos[] = {"\x18\x01", vector};
  TF_SetAttrTensorShapeProtoList(description, "_protos", protos, (size_t[]){2, 4}, 2, status);
  print_code("shapes' bytes");
  TF_SetAttrTensorShapeProtoList(description, "_damaged", protos, (size_t[]){2, 3}, 2, status);
  print_code("damaged shapes");
  TF_SetAttrValueProto(description, "_value", "\x18\x2a", 2, status);
  print_code("a value's bytes");
  TF_SetAttrValueProto(description, "_damaged", "\x18", 1, status);
  print_code("a damaged value");
  TF_SetAttrValueProto(description, "_class", "\x18\x2a", 2, status);
  print_code("a colocation that is no list");
}

/// Each getter, on an attribute that it cannot read.
static void probe_misreading(TF_Operation* oper, const char* name) {
  Values values;
  printf("misreading %s:", name);
  for (TF_AttrType type = TF_ATTR_STRING; type <= TF_ATTR_TENSOR; ++type) {
    read_one(oper, name, (TF_AttrMetadata){.type = type}, &values);
    printf(" %d", (int)TF_GetCode(status));
    read_list(oper, name, type, 0, &values);
    printf(" %d", (int)TF_GetCode(status));
  }
  printf("\n");
  TF_OperationGetAttrMetadata(oper, name, cleared());
  print_code("metadata");
  TF_Buffer* buffer = TF_NewBuffer();
  TF_OperationGetAttrTensorShapeProto(oper, name, buffer, cleared());
  print_code("shape");
  TF_OperationGetAttrTensorShapeProtoList(oper, name, NULL, 0, cleared());
  print_code("shapes");
  TF_OperationGetAttrValueProto(oper, name, buffer, cleared());
  print_code("value");
  print_buffer(name, buffer);
}

static void probe_capacities(TF_Operation* oper) {
  Values values = {.text = "......"};
  TF_OperationGetAttrString(oper, "_string", values.text, 2, cleared());
  TF_OperationGetAttrIntList(oper, "_ints", values.ints, 1, cleared());
  TF_OperationGetAttrShape(oper, "_shape", values.ints + 2, 1, cleared());
  printf("%s", values.text);
  print_dims(values.ints, 5);
  print_code(" cut short");
  TF_OperationGetAttrStringList(oper, "_strings", values.strings, values.lengths, 3, values.text, 4,
                                cleared());
  print_code("too little room for strings");
  TF_OperationGetAttrShapeList(oper, "_shapes", values.shapes, values.ranks, 3, values.ints, 1,
                               cleared());
  print_code("too little room for shapes");
  TF_OperationGetAttrName(oper, 99, values.text, cleared());
  print_code("the name of no attribute");
  printf("its length: %d\n", TF_OperationGetAttrNameLength(oper, 99));

  TF_Buffer* buffers[3] = {TF_NewBuffer()};
  TF_OperationGetAttrTensorShapeProto(oper, "_shape", buffers[0], cleared());
  TF_OperationGetAttrTensorShapeProtoList(oper, "_shapes", buffers + 1, 2, cleared());
  for (int i = 0; i < COUNT(buffers); ++i) print_buffer("a shape", buffers[i]);
}

void probe_graph_attributes(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, NULL, -1);
  TF_OperationDescription* description = START(graph, "Squeeze", "annotated", x);
  set_plain_values(description);
  set_encoded_values(description);
  TF_ColocateWith(description, x.oper);
  TF_SetAttrStringList(description, "_class", (const void*[]){"loc:@z", "loc:@y"}, (size_t[]){6, 6},
                       2);
  TF_Operation* oper = finish(description).oper;
  print_operation(oper);
  probe_misreading(oper, "_missing");
  probe_misreading(oper, "_function");
  probe_misreading(oper, "_floats");
  probe_misreading(oper, "squeeze_dims");
  probe_capacities(oper);
  TF_DeleteGraph(graph);
}
