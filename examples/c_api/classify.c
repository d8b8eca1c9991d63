// Classifies one image with the demo's model, through TensorFlow's C API. Nothing here is Troupe's.
//
//   cc classify.c $(pkg-config --cflags --libs tensorflow) -o classify
//   ./classify ../fashion_mnist/model

#include <stdio.h>
#include <stdlib.h>
#include <tensorflow/c/c_api.h>

static void check(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "error: %s\n", TF_Message(status));
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: classify MODEL\n");
    return 2;
  }
  printf("TensorFlow %s\n", TF_Version());

  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  const char* tag = "serve";
  TF_Session* session =
      TF_LoadSessionFromSavedModel(options, NULL, argv[1], &tag, 1, graph, NULL, status);
  check(status);

  // The model's serving_default signature names these tensors.
  const TF_Output feed = {TF_GraphOperationByName(graph, "serving_default_images"), 0};
  const TF_Output fetch = {TF_GraphOperationByName(graph, "StatefulPartitionedCall_1"), 0};
  if (feed.oper == NULL || fetch.oper == NULL) {
    fprintf(stderr, "error: %s is not the demo's model\n", argv[1]);
    return 1;
  }

  enum { side = 28, pixel_count = side * side };
  const int64_t shape[] = {1, side, side, 1};
  TF_Tensor* image = TF_AllocateTensor(TF_UINT8, shape, 4, pixel_count);
  uint8_t* pixels = TF_TensorData(image);
  for (int i = 0; i < pixel_count; ++i) pixels[i] = (uint8_t)i;

  TF_Tensor* logits = NULL;
  TF_SessionRun(session, NULL, &feed, &image, 1, &fetch, &logits, 1, NULL, 0, NULL, status);
  check(status);
  const float* values = TF_TensorData(logits);
  for (int i = 0; i < TF_Dim(logits, 1); ++i) printf("class %d: %f\n", i, values[i]);

  TF_DeleteTensor(logits);
  TF_DeleteTensor(image);
  TF_DeleteSession(session, status);
  check(status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
}
