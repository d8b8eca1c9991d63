#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "troupe/export.hpp"

namespace troupe {

/// TensorFlow's status codes, with its numbers.
enum class Code {
  ok = 0,
  cancelled = 1,
  unknown = 2,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  already_exists = 6,
  permission_denied = 7,
  resource_exhausted = 8,
  failed_precondition = 9,
  aborted = 10,
  out_of_range = 11,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
  data_loss = 15,
  unauthenticated = 16,
};

/// TensorFlow's name for `code`, such as "InvalidArgument".
TROUPE_API std::string_view to_string(Code code);

/// How something ended. The default is success.
struct Status {
  Code code = Code::ok;
  std::string message;

  bool ok() const { return code == Code::ok; }
};

/// Every failure that Troupe reports. `what()` reads "InvalidArgument: what and where".
class TROUPE_API Error : public std::exception {
 public:
  explicit Error(Status status);
  Error(Code code, std::string message);

  const Status& status() const { return status_; }
  Code code() const { return status_.code; }
  const char* what() const noexcept override;

 private:
  Status status_;
  std::string text_;
};

}  // namespace troupe
