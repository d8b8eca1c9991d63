#include "runtime/c_api/functions/function.hpp"

#include <memory>

#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/status.hpp"

using namespace troupe;
using namespace troupe::c_api;

TF_Function* TF_FunctionImportFunctionDef(const void* proto, size_t length, TF_Status* status) {
  return report_to(status, [&] {
    auto function = std::make_unique<TF_Function>();
    parse_argument(proto, length, function->definition, "the FunctionDef");
    // The schema leaves nodes as bytes, so nothing has checked them yet.
    schema::Node node;
    for (const std::string& encoded : function->definition.encoded_nodes()) {
      parse_argument(encoded.data(), encoded.size(), node, "a node of the FunctionDef");
    }
    return function.release();
  });
}

void TF_FunctionToFunctionDef(TF_Function* function, TF_Buffer* function_def, TF_Status* status) {
  report_to(status, [&] {
    require(function != nullptr, "the function is null");
    fill_buffer(function->definition, function_def);
  });
}

void TF_DeleteFunction(TF_Function* function) {
  delete function;
}

const char* TF_FunctionName(TF_Function* function) {
  return function->definition.signature().name().c_str();
}

void TF_FunctionSetAttrValueProto(TF_Function* function, const char* name, const void* proto,
                                  size_t length, TF_Status* status) {
  report_to(status, [&] {
    require(function != nullptr && name != nullptr, "the function or the name is null");
    // An Annotation keeps most values as unknown fields, so only an Attribute can check them.
    schema::Attribute checked;
    parse_argument(proto, length, checked, "the AttrValue");
    schema::Function::Annotation value;
    parse_argument(proto, length, value, "the AttrValue");
    (*function->definition.mutable_annotations())[name] = std::move(value);
  });
}

void TF_FunctionGetAttrValueProto(TF_Function* function, const char* name, TF_Buffer* value,
                                  TF_Status* status) {
  report_to(status, [&] {
    require(function != nullptr && name != nullptr, "the function or the name is null");
    const auto& annotations = function->definition.annotations();
    const auto found = annotations.find(name);
    require(found != annotations.end(), "function '{}' has no attribute '{}'",
            TF_FunctionName(function), name);
    fill_buffer(found->second, value);
  });
}
