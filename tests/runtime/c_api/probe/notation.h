#ifndef TESTS_RUNTIME_C_API_PROBE_NOTATION_H_
#define TESTS_RUNTIME_C_API_PROBE_NOTATION_H_

#include "probe.h"

/// Adds an operation that is written as "name Op input... attribute=value...". It returns null and
/// sets `status` if that is refused. The name `_` stands for a new one. An input is one of
///
///     [?,3]  *    a placeholder of floats, or after i, l, b or s, of int32, int64, bool or string
///     7  {1,2}    an int32 constant. <1,2,3,4> is one of pairs
///     $x  $x:1    an output of an earlier operation
///     ( ... )     a list of inputs
///
/// An attribute is a shape, a list of integers, an integer, true, false, float, int32, int64, a
/// function of one float result after @, or else a string.
TF_Operation* add_written(TF_Graph* graph, const char* text);

#endif
