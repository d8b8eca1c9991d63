// What is known of a graph's tensors before it runs.
#ifndef TENSORFLOW_C_TF_SHAPES_H_
#define TENSORFLOW_C_TF_SHAPES_H_

#include "tensorflow/c/tf_graph.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
