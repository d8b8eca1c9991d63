#pragma once

#include "devices/shapes/context.hpp"

namespace troupe::inference {

/// Checks the inputs against a signature, and sets the outputs' shapes. That of MatrixSolve is
///
///     [B n n], [B n k] -> [B n k]
///
/// A small letter is a size, `4n` is a multiple of one, and a capital is a run of any number of
/// sizes. `?` and `*` are a size and a run without a name, and `@name` is an attribute that holds a
/// size, a shape or a shape for each tensor of a list. A pattern of an input has one run at most.
/// The brackets say what it matches:
///
///     [ ]  the tensor's shape
///     & &  the shape of a handle's contents
///     { }  a vector of sizes, which may be known in part
///     ( )  the same, or else a scalar that stands for any shape
///     < >  the elements of a constant
///
/// An input may have several patterns, as in `[2]<h w>`, and the last inputs need none. Outputs are
/// those of the op's schema, so a list has one term. The last term also serves all later outputs.
void apply_signature(std::string_view signature, Context& context);

/// Removes the text up to the first `separator` from `text`, and returns it.
std::string_view take_until(std::string_view& text, std::string_view separator);

}  // namespace troupe::inference
