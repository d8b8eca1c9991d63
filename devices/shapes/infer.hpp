#pragma once

#include "devices/shapes/context.hpp"

// Static shapes, as TensorFlow infers them while a graph is built: ranks and sizes may be unknown.
// Plans do not use this, because they are made for known shapes.
namespace troupe::inference {

/// Fills in the outputs of `context`, whose dtypes are set. Those of an unknown op stay unknown.
/// A Const needs only the attribute "shape", so that nobody has to decode its value.
/// Throws InvalidArgument for inputs that cannot fit, and may leave the outputs half set.
void infer_outputs(Context& context);

}  // namespace troupe::inference
