#pragma once

#include <span>
#include <type_traits>

#include "messages/support/fail.hpp"
#include "tensorflow/c/tf_status.h"

struct TF_Status {
  troupe::Status status;
};

namespace troupe::c_api {

/// Stores the exception that is being handled in `status`, unless that is null.
void report_exception(TF_Status* status) noexcept;

/// Runs the body of an exported function, so that no exception crosses into C. It sets `status`,
/// which may be null, and returns `failed` if the body throws.
template <class Body, class Result = std::invoke_result_t<Body>>
Result report_to(TF_Status* status, Body&& body,
                 std::conditional_t<std::is_void_v<Result>, int, Result> failed = {}) noexcept {
  if (status != nullptr && !status->status.ok()) status->status = {};
  try {
    return std::forward<Body>(body)();
  } catch (...) {
    report_exception(status);
    return static_cast<Result>(failed);
  }
}

/// Throws InvalidArgument for a negative count, and for elements that are missing.
template <class T>
std::span<T> array_of(T* elements, int count, std::string_view what) {
  require(count >= 0, "there cannot be {} {}", count, what);
  require(elements != nullptr || count == 0, "the array of {} is null", what);
  return {elements, static_cast<std::size_t>(count)};
}

}  // namespace troupe::c_api
