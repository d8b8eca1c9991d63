#include <inttypes.h>

#include "building.h"
#include "notation.h"

static const char* const arithmetic[] = {
    "_ AddV2 [?,1,3] [5,?]",
    "_ AddV2 [?,3] *",
    "_ AddV2 [?,3] [4]",
    "_ Equal [2] [3] incompatible_shape_error=false",
    "_ AddN ( [?,3] * [2,?] )",
    "_ Select b[?] [?,3] [2,?]",
    "_ MatMul * [?,5]",
    "_ MatMul [3,?] [5,3] transpose_a=true transpose_b=true",
    "_ MatMul [?,3] [4,5]",
    "_ MatMul [1,2,3] *",
    "_ BatchMatMulV2 [?,1,7,3] [4,?,5]",
    "_ Einsum ( [?,4,7,8] [8,2,3] ) equation=...ab,bcd->...acd",
    "_ Mean [?,4,5] {1,-1} keep_dims=true",
    "_ Sum [?,4,5] i[1] keep_dims=true",
    "_ Sum [?,4,5] i[1]",
    "_ Max [?,4] 2",
    "_ ArgMax [?,4,5] i[]",
    "_ TopKV2 [?,9] 3",
    "_ TopKV2 [?,2] 3",
    "_ Range 2 11 4",
    "_ Range 0 i[] 1",
    "_ MatrixSolve [?,3,?] [2,?,4]",
    "_ Qr [?,5,3]",
    "_ Qr [2,?,3]",
    "_ RFFT [?,?] {512}",
    "_ AudioSpectrogram [?,2] window_size=1000 stride=160",
    "_ AudioSpectrogram [16000,?] window_size=1000 stride=160",
};

static const char* const layers[] = {
    "_ Conv2D [?,187,96,1] [7,38,1,8] strides={1,1,1,1} padding=VALID",
    "_ Conv2D * [3,3,4,8] strides={1,2,2,1} padding=SAME",
    "_ Conv2D [?,4,9,?] [3,3,2,8] strides={1,1,2,2} dilations={1,1,2,2} padding=VALID "
    "data_format=NCHW",
    "_ Conv2D [?,8,8,4] [3,3,4,8] strides={1,1,1,1} padding=EXPLICIT "
    "explicit_paddings={0,0,1,2,0,1,0,0}",
    "_ Conv2D [?,8,8,3] [3,3,4,8] strides={1,1,1,1} padding=SAME",
    "_ Conv2D [?,2,8,4] [3,3,4,8] strides={1,1,1,1} padding=VALID",
    "_ DepthwiseConv2dNative [?,9,?,?] [3,3,4,2] strides={1,2,2,1} padding=SAME",
    "_ Conv2DBackpropInput i[4] [3,3,4,8] [2,5,5,8] strides={1,2,2,1} padding=SAME",
    "_ MaxPool * ksize={1,2,2,1} strides={1,2,2,1} padding=VALID",
    "_ MaxPool [5,5,5,5] ksize={1,2,3,4} strides={1,1,1,1} padding=VALID",
    "_ MaxPool [?,5,5,6] ksize={1,1,1,3} strides={1,1,1,3} padding=SAME",
    "_ AvgPool3D [?,7,?,9,2] ksize={1,2,2,2,1} strides={1,2,2,2,1} padding=VALID",
    "_ BiasAdd [?,?] [10]",
    "_ BiasAdd [?,9] [10]",
    "_ FusedBatchNormV3 * [8] * [0] [0] U=float",
    "_ FusedBatchNorm [?,5,5,?] [8] [8] [?] * is_training=false",
    "_ Softmax []",
    "_ ResizeBilinear * {4,6}",
    "_ ResizeBilinear [?,2,2,3] i[2]",
    "_ SpaceToBatchND [?,9,?,3] {2,2} <1,0,2,2>",
    "_ BatchToSpaceND [8,5,?,3] {2,2} i[2,2]",
    "_ DepthToSpace [?,4,?,18] block_size=3",
};

static const char* const arrays[] = {
    "_ Reshape [?,4,6] {-1,24}",
    "_ Reshape [2,4,6] {-1,8}",
    "_ Reshape [2,4,6] {-1,7}",
    "_ Reshape [?,4,6] {5,5}",
    "_ Reshape * i[3]",
    "_ Reshape [6] i[?]",
    "_ Squeeze [?,1,4]",
    "_ Squeeze [?,1,4] squeeze_dims={0}",
    "_ ExpandDims [?,4] -1",
    "_ Transpose * {1,0,2}",
    "_ Transpose [?,4,5] {2,0,1}",
    "_ ConcatV2 ( [?,3,?] [2,4,?] [?,1,5] ) 1",
    "_ ConcatV2 ( [?,3] * ) -1",
    "_ ConcatV2 ( [2,3] [3,3] ) 1",
    "_ Pack ( [?,3] [2,?] ) axis=-1",
    "_ Unpack [?,2,3] num=2 axis=1",
    "_ Split 1 [?,6] num_split=2",
    "_ Split 1 [?,7] num_split=2",
    "_ SplitV [?,7] {2,-1} 1 num_split=2",
    "_ StridedSlice [?,9,4] {0,7,1} {0,1,2} {1,-2,1} begin_mask=1 end_mask=1 shrink_axis_mask=4",
    "_ StridedSlice [?,9,4] i[3] i[3] {1,1,1} ellipsis_mask=1 new_axis_mask=2",
    "_ StridedSlice [?,9] {0,9} {1,10} {1,1} shrink_axis_mask=3",
    "_ Slice [?,9,4] {0,2,1} {-1,-1,2}",
    "_ Pad [?,3] <1,1,2,0>",
    "_ Pad * i[3,2]",
    "_ Tile [?,3] {2,4}",
    "_ GatherV2 [100,8] i[?,20] 0",
    "_ GatherV2 [?,6,8] i[?,2] 1 batch_dims=1",
    "_ GatherNd [5,6,7] i[?,2]",
    "_ OneHot i[?] 10 [] []",
    "_ BroadcastTo [3,1] i[3]",
    "_ Fill {2,-1} []",
    "_ UnsortedSegmentSum [?,4,5] i[?,4] 3",
    "_ Where b[?,4,?]",
    "_ Unique [7]",
    "_ NonMaxSuppressionV4 [?,4] [?] 10 [] [] pad_to_max_output_size=true",
    "_ DecodeJpeg s[] channels=3",
    "_ DecodePng s[2]",
    "_ StringSplitV2 s[?] s[]",
};

static const char* const computed_shapes[] = {
    "x Identity [?,6,4]",
    "shape Shape $x",
    "batch StridedSlice $shape {0} {1} {1} shrink_axis_mask=1",
    "rows StridedSlice $shape {1} {2} {1} shrink_axis_mask=1",
    "twice Mul $rows 2",
    "packed Pack ( $batch $twice 2 )",
    "_ Reshape $x $packed",
    "tail StridedSlice $shape {1} {0} {1} end_mask=1",
    "joined ConcatV2 ( i[1] $tail {3} ) 0",
    "wide Cast $joined DstT=int64",
    "_ Fill $wide []",
    "hidden Identity $shape",
    "_ Fill $hidden []",
    "sizes Unpack $shape num=3",
    "turned Pack ( $sizes:2 $sizes:1 $sizes )",
    "_ RandomUniform $turned dtype=float",
    "rank Rank $x",
    "axes Range 1 $rank 1",
    "_ Sum $x $axes",
    "default PlaceholderWithDefault {2,3} shape=[2]",
    "_ Fill $default []",
};

static const char* const handles[] = {
    "switch Switch [?,4] b[]",
    "_ Merge ( $switch $switch:1 [2,4] )",
    "_ Merge ( $switch [4] )",
    "_ Enter $switch frame_name=loop",
    "_ Enter $switch frame_name=loop is_constant=true",
    "variable VarHandleOp dtype=float shape=[9,?]",
    "alias Identity $variable",
    "_ ReadVariableOp $alias dtype=float",
    "_ ResourceGather $alias i[5] dtype=float",
    "_ AssignVariableOp $alias [8,2]",
    "reference VariableV2 dtype=float shape=[?,3]",
    "_ Assign $reference [2,?]",
    "list TensorListReserve {-1,3} 4 element_dtype=float",
    "_ TensorListStack $list -1 element_dtype=float num_elements=4",
    "_ TensorListGetItem $list 0 {2,-1} element_dtype=float",
    "array TensorArrayV3 4 dtype=float element_shape=[2,3]",
    "_ TensorArrayGatherV3 $array i[?] $array:1 dtype=float",
    "table MutableHashTableOfTensorsV2 key_dtype=int64 value_dtype=float value_shape=[3]",
    "_ LookupTableFindV2 $table l[?,2] [3]",
};

static void print_shape(TF_Graph* graph, TF_Output output) {
  int64_t dims[16];
  // TensorFlow leaves the status as it is when these succeed.
  TF_SetStatus(status, TF_OK, "");
  const int rank = TF_GraphGetTensorNumDims(graph, output, status);
  require_ok("a rank");
  TF_GraphGetTensorShape(graph, output, dims, rank, status);
  require_ok("a shape");
  printf(rank < 0 ? " *" : " [");
  for (int axis = 0; axis < rank; ++axis) printf(" %" PRId64, dims[axis]);
  printf(rank < 0 ? "" : " ]");
}

static void print_outputs(TF_Graph* graph, const char* label, TF_Operation* operation) {
  printf("%s:", label);
  for (int i = 0; i < TF_OperationNumOutputs(operation); ++i) {
    print_shape(graph, (TF_Output){operation, i});
  }
  printf("\n");
}

static TF_Output show(TF_Graph* graph, const char* text) {
  TF_Operation* operation = add_written(graph, text);
  if (operation != NULL) print_outputs(graph, text, operation);
  if (operation == NULL) print_code(text);
  return (TF_Output){operation, 0};
}

static TF_Graph* imported(const TF_Buffer* definition) {
  TF_Graph* graph = TF_NewGraph();
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, definition, options, status);
  require_ok("importing");
  TF_DeleteImportGraphDefOptions(options);
  return graph;
}

/// Deletes `graph`, and returns an import of its GraphDef.
static TF_Graph* reimported(TF_Graph* graph) {
  TF_Buffer* definition = TF_NewBuffer();
  TF_GraphToGraphDef(graph, definition, status);
  TF_DeleteGraph(graph);
  graph = imported(definition);
  TF_DeleteBuffer(definition);
  return graph;
}

static void show_all(const char* const* texts, int count) {
  TF_Graph* graph = TF_NewGraph();
  for (int i = 0; i < count; ++i) show(graph, texts[i]);
  TF_DeleteGraph(graph);
}

static void set_shapes(void) {
  TF_Graph* graph = TF_NewGraph();
  show(graph, "x Identity *");
  show(graph, "before Neg $x");
  graph = reimported(graph);
  const TF_Output x = {TF_GraphOperationByName(graph, "x"), 0};
  TF_GraphSetTensorShape(graph, x, DIMS(-1, 3), status);
  print_code("setting a rank");
  TF_GraphSetTensorShape(graph, x, NULL, -1, status);
  print_code("setting nothing");
  TF_GraphSetTensorShape(graph, x, DIMS(2, -1), status);
  print_code("setting another size");
  TF_GraphSetTensorShape(graph, x, DIMS(2, 4), status);
  print_code("contradicting a size");
  TF_GraphSetTensorShape(graph, x, SCALAR, status);
  print_code("contradicting the rank");
  TF_GraphSetTensorShape(graph, (TF_Output){x.oper, 1}, DIMS(2, 3), status);
  print_code("setting no output");
  print_outputs(graph, "x", x.oper);
  print_outputs(graph, "before", TF_GraphOperationByName(graph, "before"));
  show(graph, "after Neg $x");
  show(graph, "retried MatMul $x $x");
  show(graph, "retried Transpose $x {1,0}");

  int64_t dims[3];
  TF_GraphGetTensorShape(graph, x, dims, 3, status);
  print_code("asking for another rank");
  TF_Graph* other = TF_NewGraph();
  printf("rank %d\n", TF_GraphGetTensorNumDims(other, x, status));
  print_code("asking another graph");
  TF_DeleteGraph(other);
  TF_DeleteGraph(graph);
}

/// Only an import reads `_output_shapes`, and old graphs have no scalar placeholders.
static void stated_shapes(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_OperationDescription* node = START(graph, "Neg", "stated", show(graph, "_ Identity [?,3]"));
  TF_SetAttrShapeList(node, "_output_shapes", (const int64_t*[]){(int64_t[]){2, -1}}, (int[]){2},
                      1);
  print_outputs(graph, "built", finish(node).oper);
  show(graph, "reader Transpose $stated {1,0}");
  graph = reimported(graph);
  print_outputs(graph, "imported", TF_GraphOperationByName(graph, "reader"));
  TF_DeleteGraph(graph);

  graph = TF_NewGraph();
  add_placeholder(graph, "scalar", TF_FLOAT, SCALAR);
  TF_Buffer* definition = TF_NewBuffer();
  TF_GraphToGraphDef(graph, definition, status);
  TF_DeleteGraph(graph);
  for (char version = 21; version <= 22; ++version) {
    // A field that is repeated at the end overrides the producer's version.
    char bytes[256];
    memcpy(bytes, definition->data, definition->length);
    memcpy(bytes + definition->length, (char[]){0x22, 2, 8, version}, 4);
    graph = imported(&(TF_Buffer){bytes, definition->length + 4, NULL});
    print_outputs(graph, version == 21 ? "legacy" : "modern",
                  TF_GraphOperationByName(graph, "scalar"));
    TF_DeleteGraph(graph);
  }
  TF_DeleteBuffer(definition);
}

/// Adds the function that computes `text` from the floats `x` and the integers `sizes`.
static void add_function(TF_Graph* graph, const char* name, const char* text) {
  TF_Graph* body = TF_NewGraph();
  const TF_Output inputs[] = {add_placeholder(body, "x", TF_FLOAT, NULL, -1),
                              add_placeholder(body, "sizes", TF_INT32, NULL, -1)};
  const TF_Output result = show(body, text);
  TF_Function* function =
      TF_GraphToFunction(body, name, 0, -1, NULL, 2, inputs, 1, &result, NULL, NULL, NULL, status);
  require_ok(name);
  TF_GraphCopyFunction(graph, function, NULL, status);
  TF_DeleteFunction(function);
  TF_DeleteGraph(body);
}

static void shapes_of_calls(void) {
  TF_Graph* graph = TF_NewGraph();
  add_function(graph, "inner", "y Reshape $x $sizes");
  add_function(graph, "outer", "y PartitionedCall ( $x $sizes ) f=@inner");
  show(graph, "_ inner [4,6] {-1,8}");
  show(graph, "_ PartitionedCall ( [?,6] i[3] ) f=@inner");
  show(graph, "_ StatefulPartitionedCall ( [4,6] {2,-1} ) f=@outer");
  TF_DeleteGraph(graph);
}

static void evaluate_constants(void) {
  static const char* const texts[] = {
      "sum AddV2 {1,2} 3",
      "_ Cast $sum DstT=float",
      "_ AsString $sum",
      "_ Unique {4,4,2}",
      "many Range 0 5000 1",
      "_ Sum $many 0",
      "open Shape [?,3]",
      "_ StridedSlice $open {1} {2} {1} shrink_axis_mask=1",
      "_ Shape [2,3]",
      "_ Size [2,3]",
      "_ Rank [?,?]",
      "_ PlaceholderWithDefault 1 shape=[]",
      "_ RandomUniform {1} dtype=float",
      "_ Merge ( 1 2 )",
      "failing FloorDiv 1 0",
      "_ Neg $failing",
      "less Less 1 2",
      "branches Switch $sum $less",
      "_ StopGradient $branches:1",
  };
  TF_Graph* graph = TF_NewGraph();
  for (int i = 0; i < COUNT(texts); ++i) {
    const TF_Output output = show(graph, texts[i]);
    TF_Tensor* value = NULL;
    printf("constant %d\n", TF_TryEvaluateConstant(graph, output, &value, status));
    require_ok(texts[i]);
    if (value != NULL && TF_TensorElementCount(value) < 10) print_tensor("value", value);
    TF_DeleteTensor(value);
  }
  TF_DeleteGraph(graph);
}

void probe_shapes(void) {
  show_all(arithmetic, COUNT(arithmetic));
  show_all(layers, COUNT(layers));
  show_all(arrays, COUNT(arrays));
  show_all(computed_shapes, COUNT(computed_shapes));
  show_all(handles, COUNT(handles));
  set_shapes();
  stated_shapes();
  shapes_of_calls();
  evaluate_constants();
}
