#include "troupe/status.hpp"

#include <array>
#include <new>
#include <system_error>

#include "messages/support/fail.hpp"

namespace troupe {

std::string_view to_string(Code code) {
  static constexpr std::array<std::string_view, 17> names{
      "OK",       "Cancelled",      "Unknown",          "InvalidArgument",   "DeadlineExceeded",
      "NotFound", "AlreadyExists",  "PermissionDenied", "ResourceExhausted", "FailedPrecondition",
      "Aborted",  "OutOfRange",     "Unimplemented",    "Internal",          "Unavailable",
      "DataLoss", "Unauthenticated"};
  const auto index = static_cast<std::size_t>(code);
  return index < names.size() ? names[index] : "Unknown";
}

Error::Error(Status status)
    : status_(std::move(status)),
      text_(fmt::format("{}: {}", to_string(status_.code), status_.message)) {}

Error::Error(Code code, std::string message) : Error(Status{code, std::move(message)}) {}

const char* Error::what() const noexcept {
  return text_.c_str();
}

void throw_error(Code code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

Status status_of(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    // An exception is a failure, whatever code its thrower gave it.
    return error.status().ok() ? Status{Code::unknown, error.status().message} : error.status();
  } catch (const std::bad_alloc&) {
    return {Code::resource_exhausted, "out of memory"};
  } catch (const std::system_error& error) {
    // std::thread reports the limit on threads as EAGAIN.
    if (error.code() != std::errc::resource_unavailable_try_again)
      return {Code::internal, error.what()};
    return {Code::resource_exhausted, "the process cannot start another thread"};
  } catch (const std::exception& error) {
    return {Code::internal, error.what()};
  } catch (...) {
    return {Code::unknown, "an exception of unknown type"};
  }
}

void rethrow_with_context(std::string_view place) {
  const Status status = status_of(std::current_exception());
  fail(status.code, "{}: {}", place, status.message);
}

}  // namespace troupe
