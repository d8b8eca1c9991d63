#pragma once

#include "runtime/c_api/eager/op.hpp"

// What the definition of an op or a function says about a call of it, before that has run.
namespace troupe::c_api {

/// The number of tensors that `argument` stands for. Throws NotFound if its attribute is missing.
int length_of(const OpSchema::ArgumentSpec& argument, const OpCall& call);

/// Throws unless the inputs' count and dtypes fit the op and its attributes, and those settle the
/// outputs' dtypes. The runtime checks that too, but an async executor would report it too late.
void check_signature(const OpCall& call);
/// Likewise for the dtypes that the op allows. It is apart, so that sync ops can do without it.
void check_allowed_dtypes(const OpCall& call);

std::vector<DType> output_dtypes_of(const OpCall& call);

}  // namespace troupe::c_api
