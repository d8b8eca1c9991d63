#pragma once

#include "devices/ops/math/formula.hpp"
#include "messages/fail.hpp"
#include "troupe/group.hpp"

namespace troupe {

/// A Reduction, as members and as ops know it.
struct ReductionTerms {
  Formula merge;
  const char* merge_op;
  bool averaged = false;
};

inline ReductionTerms terms_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum: return {Formula::add, "Add"};
    case Reduction::mean: return {Formula::add, "Add", true};
    case Reduction::product: return {Formula::multiply, "Mul"};
    case Reduction::minimum: return {Formula::minimum, "Min"};
    case Reduction::maximum: return {Formula::maximum, "Max"};
  }
  fail(Code::invalid_argument, "reduction {} is unknown", static_cast<int>(reduction));
}

}  // namespace troupe
