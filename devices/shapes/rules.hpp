#pragma once

#include "devices/shapes/context.hpp"

// The tables of rules, one for each file, and the rules that whole families of ops share. A rule
// says what TensorFlow says, even where more could be known.
namespace troupe::inference {

RuleRegistrations array_rules();
RuleRegistrations data_rules();
RuleRegistrations layer_rules();
RuleRegistrations math_rules();
RuleRegistrations shape_rules();
RuleRegistrations slicing_rules();
RuleRegistrations state_rules();
RuleRegistrations tensor_signatures();

/// Each output has the shape and the contents of the input at its position.
void forward_inputs(Context& context);
void broadcast_inputs(Context& context);
/// All inputs and the output have one shape.
void merge_inputs(Context& context);
void reduce_axes(Context& context);
/// Makes `size`, if it is known, the value of a scalar.
void set_known_size(StaticTensor& scalar, std::int64_t size);

}  // namespace troupe::inference
