#pragma once

// All of Troupe's API, but for <troupe/actors.hpp>. Every function reports failure by throwing
// troupe::Error.

#include "troupe/about.hpp"
#include "troupe/context.hpp"
#include "troupe/custom_op.hpp"
#include "troupe/dlpack.hpp"
#include "troupe/files.hpp"
#include "troupe/function.hpp"
#include "troupe/group.hpp"
#include "troupe/model.hpp"
#include "troupe/model_writer.hpp"
#include "troupe/node.hpp"
#include "troupe/observer.hpp"
#include "troupe/op_schema.hpp"
#include "troupe/ops.hpp"
#include "troupe/saved_model.hpp"
#include "troupe/status.hpp"
#include "troupe/tensor.hpp"
#include "troupe/trainer.hpp"
#include "troupe/training_worker.hpp"
