#pragma once

#include "tensorflow/c/tf_function.h"
#include "troupe_graph.pb.h"

struct TF_Function {
  troupe::schema::Function definition;
};
