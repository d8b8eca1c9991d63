// A context's library of functions.

#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/eager/context.hpp"
#include "runtime/c_api/functions/function.hpp"

namespace troupe::c_api {
namespace {

FunctionLibrary& library_of_context(TFE_Context* context) {
  return non_null(context, "context").impl()->functions();
}

FunctionLibrary::Source function_of_context(TFE_Context* context, const char* name) {
  FunctionLibrary::Source source = library_of_context(context).source(&non_null(name, "name"));
  if (!source) fail(Code::not_found, "there is no function '{}'", name);
  return source;
}

}  // namespace
}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

void TFE_ContextAddFunctionDef(TFE_Context* context, const char* proto, size_t length,
                               TF_Status* status) {
  report_to(status, [&] {
    schema::Function function;
    parse_argument(proto, length, function, "the FunctionDef");
    library_of_context(context).add(std::move(function));
  });
}

void TFE_ContextAddFunction(TFE_Context* context, TF_Function* function, TF_Status* status) {
  report_to(status,
            [&] { library_of_context(context).add(non_null(function, "function").definition); });
}

void TFE_ContextRemoveFunction(TFE_Context* context, const char* name, TF_Status* status) {
  report_to(status, [&] { library_of_context(context).remove(&non_null(name, "name")); });
}

unsigned char TFE_ContextHasFunction(TFE_Context* context, const char* name) {
  return context != nullptr && name != nullptr && library_of_context(context).contains(name) ? 1
                                                                                             : 0;
}

void TFE_ContextGetFunctionDef(TFE_Context* context, const char* name, TF_Buffer* buffer,
                               TF_Status* status) {
  report_to(status, [&] { fill_buffer(*function_of_context(context, name), buffer); });
}

TF_Function* TFE_ContextGetFunction(TFE_Context* context, const char* name, TF_Status* status) {
  return report_to(status, [&] { return new TF_Function{*function_of_context(context, name)}; });
}
