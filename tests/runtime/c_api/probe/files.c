// Each op that opens files, run eagerly.
#include "eager_calls.h"

#define LIST(type, ...) (type[]){__VA_ARGS__}, COUNT(((type[]){__VA_ARGS__}))
#define TEXT(text) STRINGS(SCALAR, text)
#define TEXTS(...) STRINGS(DIMS(COUNT(((const char*[]){__VA_ARGS__}))), __VA_ARGS__)
#define VECTOR(...) FLOATS(DIMS(COUNT(((float[]){__VA_ARGS__}))), __VA_ARGS__)
#define OP(name, ...) eager_op(name, HANDLES(__VA_ARGS__))

static void list(const char* pattern) {
  print_op(pattern, OP("MatchingFiles", TEXT(pattern)));
}

static void save_tensors(const char* label, TFE_Op* op, Handle* values, int count) {
  TFE_OpAddInputList(op, values, count, status);
  require_ok(label);
  print_op(label, op);
}
#define SAVE(label, prefix, names, slices, ...) \
  save_tensors(label, OP("SaveV2", prefix, names, slices), HANDLES(__VA_ARGS__))

static void restore_tensors(const char* label, TFE_Op* op, const TF_DataType* dtypes, int count) {
  TFE_OpSetAttrTypeList(op, "dtypes", dtypes, count);
  print_op(label, op);
}
#define RESTORE(label, prefix, names, slices, ...) \
  restore_tensors(label, OP("RestoreV2", prefix, names, slices), LIST(TF_DataType, __VA_ARGS__))

static void save_x(const char* prefix, const char* slice, Handle value) {
  printf("save '%s' to ", slice);
  SAVE(prefix, TEXT(prefix), TEXTS("x"), TEXTS(slice), value);
}

static void restore_x(const char* prefix, const char* slice) {
  printf("restore '%s' from ", slice);
  RESTORE(prefix, TEXT(prefix), TEXTS("x"), TEXTS(slice), TF_FLOAT);
}

static void merge(const char* label, Handle parts, Handle destination, const char* option,
                  bool value) {
  TFE_Op* op = OP("MergeV2Checkpoints", parts, destination);
  if (option != NULL) TFE_OpSetAttrBool(op, option, value);
  print_op(label, op);
}

static void whole_files(void) {
  put_file("file", "some\nbytes");
  print_op("write", OP("WriteFile", TEXT("folder/inner/new"), TEXT("first")));
  print_op("overwrite", OP("WriteFile", TEXT("folder/inner/new"), TEXT("2nd")));
  print_op("write nothing", OP("WriteFile", TEXT("folder/.empty"), TEXT("")));
  const char* written[] = {"folder", "file/x", "file/x/y", ""};
  for (int i = 0; i < COUNT(written); ++i) {
    print_op(written[i], OP("WriteFile", TEXT(written[i]), TEXT("x")));
  }
  print_op("write a vector", OP("WriteFile", TEXT("vector"), TEXTS("x")));
  const char* read[] = {"file", "folder/inner/new", "folder/.empty", "folder", "file/x", "absent",
                        "",     "unknown://a/b"};
  for (int i = 0; i < COUNT(read); ++i) print_op(read[i], OP("ReadFile", TEXT(read[i])));
  print_op("read a vector", OP("ReadFile", TEXTS("file")));
  put_file("file", "changed");
  print_op("read again", OP("ReadFile", TEXT("file")));
  char uri[4096];
  snprintf(uri, sizeof uri, "file://%s", fixture("formats/sessions/assets/words.txt"));
  print_op("read a URI", OP("ReadFile", TEXT(uri)));

  const char* patterns[] = {"*", "folder/*", "*/*/n?w", "f[a-j]le", "file", "absent*", "file/*"};
  for (int i = 0; i < COUNT(patterns); ++i) list(patterns[i]);
  print_op("patterns", OP("MatchingFiles", TEXTS("folder", "file", "file")));
  print_op("a matrix", OP("MatchingFiles", STRINGS(DIMS(1, 1), "*")));
}

static void every_dtype(void) {
  const TF_DataType dtypes[] = {TF_FLOAT,     TF_DOUBLE,     TF_HALF,   TF_BFLOAT16, TF_INT8,
                                TF_INT16,     TF_INT32,      TF_INT64,  TF_UINT8,    TF_UINT16,
                                TF_UINT32,    TF_UINT64,     TF_BOOL,   TF_QINT8,    TF_QUINT8,
                                TF_COMPLEX64, TF_COMPLEX128, TF_QINT32, TF_QINT16,   TF_QUINT16};
  const unsigned char bytes[32] = {1, 0, 5, 64, 9, 8, 7, 63, 1, 2, 3, 4, 5, 6, 7, 64};
  for (int i = 0; i < COUNT(dtypes); ++i) {
    char prefix[32];
    snprintf(prefix, sizeof prefix, "dtypes/%d", (int)dtypes[i]);
    SAVE(prefix, TEXT(prefix), TEXTS("vector", "scalar", "empty", "part"),
         TEXTS("", "", "", "3 1,2"), handle_of(new_numbers(dtypes[i], DIMS(2), bytes)),
         handle_of(new_numbers(dtypes[i], SCALAR, bytes)),
         handle_of(new_numbers(dtypes[i], DIMS(0, 3), bytes)),
         handle_of(new_numbers(dtypes[i], DIMS(2), bytes)));
    RESTORE(prefix, TEXT(prefix), TEXTS("empty", "vector", "scalar", "part"),
            TEXTS("", "", "", "3 1,2"), dtypes[i], dtypes[i], dtypes[i], dtypes[i]);
  }
  char long_text[200] = {0};
  memset(long_text, 0xff, sizeof long_text - 1);
  SAVE("strings", TEXT("strings"), TEXTS("many", "one", "cut", "cut"),
       TEXTS("", "", "3 0,1", "3 1,2"), TEXTS("", "ab", long_text), TEXT(""), TEXTS("a"),
       TEXTS("b", "c"));
  RESTORE("strings", TEXT("strings"), TEXTS("many", "one", "cut"), TEXTS("", "", "3 1,2"),
          TF_STRING, TF_STRING, TF_STRING);
}

static void slices(void) {
  const float rows[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  SAVE("rows", TEXT("rows"), TEXTS("x", "x"), TEXTS("3 3 2,1:-", "3 3 0,2:0,3"),
       handle_of(new_numbers(TF_FLOAT, DIMS(1, 3), rows + 6)),
       handle_of(new_numbers(TF_FLOAT, DIMS(2, 3), rows)));
  const char* wanted[] = {"", "3 3 -:1,1", "3 3 1,2:1,2", "3 4 -:-", "3 3 2,2:-", "3 3 0,0:-", "x"};
  for (int i = 0; i < COUNT(wanted); ++i) restore_x("rows", wanted[i]);
  const char* given[] = {"4 0,3",  "4 3,2",  "4",     "4 0,2:-", "4  0,2", "4 -1,2",
                         "4 0,2 ", "2 0,-1", "a 0,2", "2 -",     "2 0,2",  "4 0,2"};
  for (int i = 0; i < COUNT(given); ++i) save_x("half", given[i], VECTOR(1, 2));
  restore_x("half", "4 1,1");
  restore_x("half", "4 1,2");
  restore_x("half", "");
  SAVE("a slice twice", TEXT("twice"), TEXTS("x", "x"), TEXTS("4 0,1", "4 0,1"), VECTOR(1),
       VECTOR(2));
  SAVE("overlap", TEXT("overlap"), TEXTS("x", "x"), TEXTS("3 0,2", "3 1,2"), VECTOR(1, 2),
       VECTOR(2, 3));
  restore_x("overlap", "");
}

static void wrong_saves(void) {
  save_x("kept", "", VECTOR(1, 2));
  save_x("kept", "", VECTOR(3, 4, 5));
  SAVE("a name twice", TEXT("kept"), TEXTS("x", "x"), TEXTS("", ""), VECTOR(1), VECTOR(2));
  SAVE("more names", TEXT("kept"), TEXTS("x", "y"), TEXTS("", ""), VECTOR(1));
  SAVE("more slices", TEXT("kept"), TEXTS("x"), TEXTS("", ""), VECTOR(1));
  SAVE("scalar names", TEXT("kept"), TEXT("x"), TEXT(""), VECTOR(1));
  SAVE("two prefixes", TEXTS("kept", "b"), TEXTS("x"), TEXTS(""), VECTOR(1));
  restore_x("kept", "");
  list("kept.index");
  const char* prefixes[] = {"two/levels/c", "file/c", "file/x/c"};
  for (int i = 0; i < COUNT(prefixes); ++i) save_x(prefixes[i], "", VECTOR(1));
}

static void wrong_restores(void) {
  const char* prefixes[] = {"absent", "absent/c", "file/c", "file", "folder", "kept.index"};
  for (int i = 0; i < COUNT(prefixes); ++i) restore_x(prefixes[i], "");
  RESTORE("twice", TEXTS("kept"), TEXTS("x", "x"), TEXTS("", "3 1,1"), TF_FLOAT, TF_FLOAT);
  RESTORE("another dtype", TEXT("kept"), TEXTS("x"), TEXTS(""), TF_INT32);
  RESTORE("another name", TEXT("kept"), TEXTS("x", "y"), TEXTS("", ""), TF_INT32, TF_FLOAT);
  RESTORE("more dtypes", TEXT("kept"), TEXTS("x"), TEXTS(""), TF_FLOAT, TF_FLOAT);
  save_x("damaged", "", VECTOR(1, 2));
  const char* shard = "damaged.data-00000-of-00001";
  put_file(shard, "12345678");
  restore_x("damaged", "");
  put_file(shard, "1234");
  restore_x("damaged", "");
  remove(shard);
  restore_x("damaged", "");
  merge("a part without its shard", TEXTS("damaged"), TEXT("merged"), NULL, false);
  put_file("damaged.index", "1234");
  restore_x("damaged", "");
  save_x("damaged", "", VECTOR(3));
  restore_x("damaged", "");
}

static void save_parts(float first) {
  SAVE("part 0", TEXT("parts/0"), TEXTS("x", "y"), TEXTS("3 0,1", ""), VECTOR(first), TEXT("y"));
  save_x("parts/1", "3 1,2", VECTOR(2, 3));
}

static void merges(void) {
  save_parts(1);
  merge("a missing part", TEXTS("parts/0", "parts/2"), TEXT("merged"), NULL, false);
  merge("only missing parts", TEXTS("parts/2"), TEXT("merged"), "allow_missing_files", true);
  merge("a part twice", TEXTS("parts/0", "parts/0"), TEXT("merged"), NULL, false);
  merge("scalar parts", TEXT("parts/0"), TEXT("merged"), NULL, false);
  merge("a vector", TEXTS("parts/0"), TEXTS("merged"), NULL, false);
  merge("two levels", TEXTS("parts/0"), TEXT("two/levels/c"), NULL, false);
  merge("into a file", TEXTS("parts/0"), TEXT("file/c"), NULL, false);
  list("parts/*");
  merge("keep", TEXTS("parts/0", "parts/1"), TEXT("whole/c"), "delete_old_dirs", false);
  list("part*");
  restore_x("whole/c", "");
  save_parts(7);
  merge("again", TEXTS("parts/1", "parts/2", "parts/0"), TEXT("whole/c"), "allow_missing_files",
        true);
  list("part*");
  list("whole/*");
  RESTORE("merged", TEXT("whole/c"), TEXTS("x", "y"), TEXTS("", ""), TF_FLOAT, TF_STRING);
  save_parts(8);
  merge("one of two", TEXTS("parts/0"), TEXT("one"), NULL, false);
  list("parts/*");
  merge("a merged part", TEXTS("whole/c"), TEXT("moved"), NULL, false);
  list("moved*");
  restore_x("moved", "");
}

static void tables(void) {
  TFE_Op* op = eager_op("HashTableV2", NO_HANDLES);
  TFE_OpSetAttrType(op, "key_dtype", TF_STRING);
  TFE_OpSetAttrType(op, "value_dtype", TF_INT64);
  set_text(op, "shared_name", "words");
  Handle table = output_of(op);
  put_file("words", "apple\nbanana\n");
  const char* names[] = {"", "absent", "folder", "words"};
  for (int i = 0; i < COUNT(names); ++i) {
    op = OP("InitializeTableFromTextFileV2", table, TEXT(names[i]));
    TFE_OpSetAttrInt(op, "key_index", -2);
    TFE_OpSetAttrInt(op, "value_index", -1);
    print_op(names[i], op);
  }
  print_op("find", OP("LookupTableFindV2", table, TEXTS("banana", "fig"), LONGS(SCALAR, -1)));
}

void probe_files(void) {
  void (*parts[])(void) = {whole_files,    every_dtype, slices, wrong_saves,
                           wrong_restores, merges,      tables};
  for (int i = 0; i < COUNT(parts); ++i) {
    open_context(false, TFE_DEVICE_PLACEMENT_SILENT);
    parts[i]();
    close_context();
  }
}
