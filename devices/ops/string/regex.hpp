#pragma once

#include <re2/re2.h>

#include <memory>

#include "devices/ops/schema/operation.hpp"

// The Static forms of these ops have attributes where the others have inputs.
namespace troupe {

/// Throws InvalidArgument for a pattern that RE2 does not accept.
std::shared_ptr<const RE2> compile_pattern(const Operation& op);
/// What a RegexReplace puts in the place of a match.
const std::string& rewrite_of(const Operation& op);

}  // namespace troupe
