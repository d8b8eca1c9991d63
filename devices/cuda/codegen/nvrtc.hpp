#pragma once

#include <string>

namespace troupe::cuda {

/// What generated source may include as "prelude.h".
extern const char* const prelude;

/// Compiles `source` to a cubin for an `architecture` such as 90. It needs no GPU.
std::string compile_source(const std::string& source, int architecture);

}  // namespace troupe::cuda
