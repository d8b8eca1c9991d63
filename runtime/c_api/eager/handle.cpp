#include "runtime/c_api/eager/handle.hpp"

#include "devices/ops/support/rows.hpp"
#include "runtime/c_api/core/tensor.hpp"
#include "runtime/eager/execute.hpp"

struct TFE_TensorDebugInfo {
  troupe::Shape shape;
};

namespace troupe::c_api {
namespace {

constexpr const char* host_device_name = "/job:localhost/replica:0/task:0/device:CPU:0";

TensorHandle runtime_handle(const TFE_TensorHandle* handle) {
  const ContextPtr& context = non_null(handle, "handle").context;
  return Access::handle(context ? context->impl() : nullptr, handle->data);
}

/// A tensor that is on no device counts as on the host, and so does one whose op has failed.
const char* device_name_of(const TFE_TensorHandle* handle) {
  runtime_handle(handle).wait();
  if (!handle->context) return host_device_name;
  const std::string name = handle->data->producer.has_failed() ? "" : handle->data->device_name();
  return handle->context->devices.shown(name.empty() ? host_device_name : name).c_str();
}

TFE_TensorHandle* handle_of_tensor(TFE_Context* context, const TF_Tensor* tensor) {
  HandlePtr handle = make_counted<TFE_TensorHandle>(context, HandleData::of_tensor(from_c(tensor)));
  handle->dtype = handle->data->value.dtype();
  handle->may_share_memory.store(true, std::memory_order_relaxed);
  return handle.detach();
}

TensorPtr resolve_handle(TFE_TensorHandle& handle) {
  if (handle.dtype == DType::resource || handle.dtype == DType::variant) {
    fail(Code::unimplemented, "a TF_Tensor of {} is not supported", handle.dtype);
  }
  const Tensor value = runtime_handle(&handle).get();
  // The handle holds the buffer too, unless that has just been fetched.
  const bool is_fetched = Buffer::shared(value) != Buffer::shared(handle.data->value);
  if (!is_fetched && Buffer::has_holders(value, 2)) handle.may_share_memory = true;
  if (is_fetched || handle.may_share_memory || value.dtype() == DType::string) return to_c(value);
  return to_c(TensorBuilder::copy_of(value).tensor);
}

}  // namespace

DType dtype_of_handle(const HandleData& data) {
  if (data.kind == HandleData::Kind::tensor) return data.value.dtype();
  return data.is_variable() ? DType::resource : data.type().dtype;
}

HandleDataPtr import_handle(const TFE_TensorHandle& handle, const TFE_Context& context) {
  const TensorHandle source = runtime_handle(&handle);
  source.wait();
  const bool is_same_node = &handle.context->impl()->node() == &context.impl()->node();
  // Each context keeps only its own writers of a variable apart.
  require(handle.dtype != DType::resource, "the resource belongs to another context");
  if (is_same_node && !handle.data->remote) return handle.data;
  return HandleData::of_tensor(source.get());
}

}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status) {
  return report_to(status, [&] { return handle_of_tensor(nullptr, tensor); });
}

TFE_TensorHandle* TFE_NewTensorHandleFromTensor(TFE_Context* context, TF_Tensor* tensor,
                                                TF_Status* status) {
  return report_to(status, [&] { return handle_of_tensor(&non_null(context, "context"), tensor); });
}

TF_Tensor* TFE_AllocateHostTensor(TFE_Context* context, TF_DataType dtype, const int64_t* dims,
                                  int rank, TF_Status* status) {
  return report_to(status, [&] {
    non_null(context, "context");
    const TensorType type{from_c(dtype), Shape(array_of(dims, rank, "dimensions"))};
    require(dtype == TF_STRING || TF_DataTypeSize(dtype) > 0, "a tensor of {} cannot be allocated",
            type.dtype);
    return to_c(Tensor::build(type.dtype, type.shape, [](void*) {})).release();
  });
}

void TFE_DeleteTensorHandle(TFE_TensorHandle* handle) {
  if (handle != nullptr) intrusive_ptr_release(handle);
}

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle) {
  return to_c(handle != nullptr ? handle->dtype : DType::invalid);
}

int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status) {
  return report_to(status, [&] { return runtime_handle(handle).shape().rank(); }, -1);
}

int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status) {
  return report_to(status, [&] { return runtime_handle(handle).shape().elements(); }, -1);
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int axis, TF_Status* status) {
  const auto size = [&] {
    const Shape shape = runtime_handle(handle).shape();
    require(axis >= 0 && axis < shape.rank(), "shape {} has no axis {}", shape, axis);
    return shape[axis];
  };
  return report_to(status, size, -1);
}

const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* handle, TF_Status* status) {
  return report_to(status, [&] { return device_name_of(handle); });
}

const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* handle, TF_Status* status) {
  return TFE_TensorHandleDeviceName(handle, status);
}

const char* TFE_TensorHandleDeviceType(TFE_TensorHandle* handle, TF_Status* status) {
  return report_to(status, [&]() -> const char* {
    return DeviceName::parse(device_name_of(handle)).type == "GPU" ? "GPU" : "CPU";
  });
}

int TFE_TensorHandleDeviceID(TFE_TensorHandle* handle, TF_Status* status) {
  return report_to(
      status, [&] { return DeviceName::parse(device_name_of(handle)).index.value_or(0); }, -1);
}

void TFE_TensorHandleGetStatus(TFE_TensorHandle* handle, TF_Status* status) {
  report_to(status, [&] { non_null(handle, "handle").data->producer.throw_if_failed(); });
}

TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status) {
  return report_to(status, [&] { return resolve_handle(non_null(handle, "handle")).release(); });
}

TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle, TF_Status* status) {
  return report_to(status, [&] { return HandlePtr(&non_null(handle, "handle")).detach(); });
}

TFE_TensorDebugInfo* TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle* handle, TF_Status* status) {
  return report_to(status, [&] { return new TFE_TensorDebugInfo{runtime_handle(handle).shape()}; });
}

void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo* info) {
  delete info;
}

int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo* info) {
  return info != nullptr ? info->shape.rank() : -1;
}

int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo* info, int axis) {
  return axis >= 0 && axis < TFE_TensorDebugInfoOnDeviceNumDims(info) ? info->shape[axis] : -1;
}
