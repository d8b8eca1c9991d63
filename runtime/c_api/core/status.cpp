#include "runtime/c_api/core/status.hpp"

#include <new>

#include "tensorflow/c/c_api.h"

namespace troupe::c_api {

void report_exception(TF_Status* status) noexcept {
  if (status == nullptr) return;
  try {
    status->status = status_of(std::current_exception());
  } catch (const std::bad_alloc&) {
    status->status = {Code::resource_exhausted};
  }
}

}  // namespace troupe::c_api

const char* TF_Version() {
  return "2.19.0";
}

TF_Status* TF_NewStatus() {
  return new (std::nothrow) TF_Status;
}

void TF_DeleteStatus(TF_Status* status) {
  delete status;
}

void TF_SetStatus(TF_Status* status, TF_Code code, const char* message) {
  // The message may be the status's own, so it is copied before the status changes.
  troupe::c_api::report_to(nullptr, [&] {
    status->status = {static_cast<troupe::Code>(code),
                      code == TF_OK || message == nullptr ? "" : message};
  });
}

TF_Code TF_GetCode(const TF_Status* status) {
  return static_cast<TF_Code>(status->status.code);
}

const char* TF_Message(const TF_Status* status) {
  return status->status.message.c_str();
}
