// TensorFlow's C API, as Troupe implements it.
#ifndef TENSORFLOW_C_C_API_H_
#define TENSORFLOW_C_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/tf_function.h"
#include "tensorflow/c/tf_graph.h"
#include "tensorflow/c/tf_op_registry.h"
#include "tensorflow/c/tf_session.h"
#include "tensorflow/c/tf_shapes.h"
#include "tensorflow/c/tf_tstring.h"
#include "tensorflow/c/tf_unimplemented.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The version of TensorFlow whose ops and API this library follows.
TF_CAPI_EXPORT const char* TF_Version(void);

#ifdef __cplusplus
}
#endif

#endif
