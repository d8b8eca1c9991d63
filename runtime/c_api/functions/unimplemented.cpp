#include <algorithm>

#include "runtime/c_api/core/status.hpp"
#include "tensorflow/c/c_api_experimental.h"

namespace troupe::c_api {
namespace {

constexpr std::string_view instead_of_gradients = "export the gradients with the model";
constexpr std::string_view instead_of_loops = "use a While op, with functions";
constexpr std::string_view instead_of_partial_runs = "use TF_SessionRun";

void report_unimplemented(TF_Status* status, std::string_view function, std::string_view advice) {
  report_to(status, [&] {
    fail(Code::unimplemented, "{} is not implemented in Troupe: {}", function, advice);
  });
}

template <class T>
void clear_outputs(T* outputs, int count) {
  if (outputs != nullptr) std::fill_n(outputs, count, T{});
}

}  // namespace
}  // namespace troupe::c_api

using namespace troupe::c_api;

void TF_AddGradients(TF_Graph* /*graph*/, TF_Output* /*y*/, int /*y_count*/, TF_Output* /*x*/,
                     int x_count, TF_Output* /*dx*/, TF_Status* status, TF_Output* dy) {
  clear_outputs(dy, x_count);
  report_unimplemented(status, "TF_AddGradients", instead_of_gradients);
}

void TF_AddGradientsWithPrefix(TF_Graph* /*graph*/, const char* /*prefix*/, TF_Output* /*y*/,
                               int /*y_count*/, TF_Output* /*x*/, int x_count, TF_Output* /*dx*/,
                               TF_Status* status, TF_Output* dy) {
  clear_outputs(dy, x_count);
  report_unimplemented(status, "TF_AddGradientsWithPrefix", instead_of_gradients);
}

TF_WhileParams TF_NewWhile(TF_Graph* /*graph*/, TF_Output* /*inputs*/, int /*input_count*/,
                           TF_Status* status) {
  report_unimplemented(status, "TF_NewWhile", instead_of_loops);
  return {};
}

void TF_FinishWhile(const TF_WhileParams* loop, TF_Status* status, TF_Output* outputs) {
  if (loop != nullptr) clear_outputs(outputs, loop->ninputs);
  report_unimplemented(status, "TF_FinishWhile", instead_of_loops);
}

void TF_AbortWhile(const TF_WhileParams* /*loop*/) {}

void TF_SessionPRunSetup(TF_Session* /*session*/, const TF_Output* /*feeds*/, int /*feed_count*/,
                         const TF_Output* /*fetches*/, int /*fetch_count*/,
                         const TF_Operation* const* /*targets*/, int /*target_count*/,
                         const char** handle, TF_Status* status) {
  clear_outputs(handle, 1);
  report_unimplemented(status, "TF_SessionPRunSetup", instead_of_partial_runs);
}

void TF_SessionPRun(TF_Session* /*session*/, const char* /*handle*/, const TF_Output* /*feeds*/,
                    TF_Tensor* const* /*feed_values*/, int /*feed_count*/,
                    const TF_Output* /*fetches*/, TF_Tensor** fetched_values, int fetch_count,
                    const TF_Operation* const* /*targets*/, int /*target_count*/,
                    TF_Status* status) {
  clear_outputs(fetched_values, fetch_count);
  report_unimplemented(status, "TF_SessionPRun", instead_of_partial_runs);
}

void TF_DeletePRunHandle(const char* /*handle*/) {}

TF_Library* TF_LoadLibrary(const char* /*path*/, TF_Status* status) {
  report_unimplemented(status, "TF_LoadLibrary", "a library of ops needs TensorFlow itself");
  return nullptr;
}

TF_Buffer TF_GetOpList(TF_Library* /*library*/) {
  return {};
}

void TF_DeleteLibraryHandle(TF_Library* /*library*/) {}

TF_Library* TF_LoadPluggableDeviceLibrary(const char* /*path*/, TF_Status* status) {
  report_unimplemented(status, "TF_LoadPluggableDeviceLibrary",
                       "a pluggable device needs TensorFlow itself");
  return nullptr;
}

void TF_DeletePluggableDeviceLibraryHandle(TF_Library* /*library*/) {}
