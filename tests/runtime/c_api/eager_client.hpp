#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "tensorflow/c/eager/c_api_experimental.h"

namespace troupe::test {

/// A context and a status, with owning wrappers of the calls that tests make most.
class EagerClient {
 public:
  using Handle = std::shared_ptr<TFE_TensorHandle>;
  using Op = std::unique_ptr<TFE_Op, decltype(&TFE_DeleteOp)>;
  using Floats = std::vector<float>;

  explicit EagerClient(bool is_async = false) {
    TFE_ContextOptions* options = TFE_NewContextOptions();
    TFE_ContextOptionsSetAsync(options, is_async ? 1 : 0);
    context_.reset(TFE_NewContext(options, status()));
    TFE_DeleteContextOptions(options);
  }

  TFE_Context* context() const { return context_.get(); }
  void delete_context() { context_.reset(); }
  TF_Status* status() const { return status_.get(); }
  TF_Code code() const { return TF_GetCode(status()); }
  std::string message() const { return TF_Message(status()); }

  template <class T>
  Handle vector_of(TF_DataType dtype, const std::vector<T>& values) const {
    const std::int64_t size = std::ssize(values);
    TF_Tensor* tensor = TF_AllocateTensor(dtype, &size, 1, size * sizeof(T));
    std::ranges::copy(values, static_cast<T*>(TF_TensorData(tensor)));
    const Handle handle = own(TFE_NewTensorHandle(tensor, status()));
    TF_DeleteTensor(tensor);
    return handle;
  }
  Handle floats(const Floats& values) const { return vector_of(TF_FLOAT, values); }
  static Handle own(TFE_TensorHandle* handle) { return {handle, TFE_DeleteTensorHandle}; }

  Op op(const char* name, const std::vector<Handle>& inputs, const std::string& device = {}) const {
    Op made(TFE_NewOp(context(), name, status()), TFE_DeleteOp);
    TFE_OpSetDevice(made.get(), device.c_str(), status());
    for (const Handle& input : inputs) TFE_OpAddInput(made.get(), input.get(), status());
    REQUIRE(message() == "");
    return made;
  }
  /// Null if it fails or has no output.
  Handle execute(const Op& op) const {
    TFE_TensorHandle* output = nullptr;
    int count = 1;
    TFE_Execute(op.get(), &output, &count, status());
    return own(output);
  }
  Handle run(const char* name, const std::vector<Handle>& inputs,
             const std::string& device = {}) const {
    return execute(op(name, inputs, device));
  }

  Handle variable(const Handle& initial, const std::string& device = {}) const {
    const Op declaration = op("VarHandleOp", {}, device);
    TFE_OpSetAttrType(declaration.get(), "dtype", TF_FLOAT);
    TFE_OpSetAttrShape(declaration.get(), "shape", nullptr, -1, status());
    const Handle made = execute(declaration);
    run("AssignVariableOp", {made, initial});
    return made;
  }
  Handle read(const Handle& variable) const {
    const Op reading = op("ReadVariableOp", {variable});
    TFE_OpSetAttrType(reading.get(), "dtype", TF_FLOAT);
    return execute(reading);
  }

  /// Empty if it fails.
  Floats values(const Handle& handle) const {
    TF_Tensor* tensor = TFE_TensorHandleResolve(handle.get(), status());
    if (tensor == nullptr) return {};
    const auto* first = static_cast<const float*>(TF_TensorData(tensor));
    Floats all(first, first + TF_TensorElementCount(tensor));
    TF_DeleteTensor(tensor);
    return all;
  }
  std::string device_of(const Handle& handle) const {
    const char* name = TFE_TensorHandleDeviceName(handle.get(), status());
    return name != nullptr ? name : message();
  }

 private:
  std::unique_ptr<TF_Status, decltype(&TF_DeleteStatus)> status_{TF_NewStatus(), TF_DeleteStatus};
  std::unique_ptr<TFE_Context, decltype(&TFE_DeleteContext)> context_{nullptr, TFE_DeleteContext};
};

}  // namespace troupe::test
