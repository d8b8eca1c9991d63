#include "troupe/dlpack.hpp"

#include <dlpack/dlpack.h>

#include <algorithm>

#include "actors/eager/handle_data.hpp"
#include "devices/common/strided_copy.hpp"
#include "devices/core/device_stream.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"

namespace troupe {
namespace {

// This is kDLBool, which DLPack only has since 0.8.
constexpr std::uint8_t bool_code = 6;

struct DlpackType {
  DType dtype;
  std::uint8_t code;
};

constexpr std::array dlpack_types{
    DlpackType{DType::int8, kDLInt},          DlpackType{DType::int16, kDLInt},
    DlpackType{DType::int32, kDLInt},         DlpackType{DType::int64, kDLInt},
    DlpackType{DType::uint8, kDLUInt},        DlpackType{DType::uint16, kDLUInt},
    DlpackType{DType::uint32, kDLUInt},       DlpackType{DType::uint64, kDLUInt},
    DlpackType{DType::float16, kDLFloat},     DlpackType{DType::float32, kDLFloat},
    DlpackType{DType::float64, kDLFloat},     DlpackType{DType::bfloat16, kDLBfloat},
    DlpackType{DType::complex64, kDLComplex}, DlpackType{DType::complex128, kDLComplex},
    DlpackType{DType::boolean, bool_code},
};

DType dtype_from(DLDataType type) {
  for (const auto [dtype, code] : dlpack_types) {
    if (code == type.code && size_of(dtype) * 8 == type.bits && type.lanes == 1) return dtype;
  }
  fail(Code::unimplemented, "DLPack's type {} of {} bits and {} lanes is not supported", type.code,
       type.bits, type.lanes);
}

struct Export {
  DLManagedTensor managed;
  Tensor tensor;
  std::array<std::int64_t, Shape::max_rank> dims;
  std::array<std::int64_t, Shape::max_rank> strides;
  /// Set for a tensor on a GPU: the result of DeviceStream::lend.
  std::shared_ptr<void> loan;
};

/// A tensor of another library's, whose deleter is called when the last owner has gone.
struct Import {
  explicit Import(DLManagedTensor* managed) {
    require(managed != nullptr, "the DLPack tensor is null");
    owner = {managed, [](DLManagedTensor* self) {
               if (self->deleter != nullptr) self->deleter(self);
             }};
    const DLTensor& source = managed->dl_tensor;
    device = source.device;
    type.dtype = dtype_from(source.dtype);
    require(source.ndim == 0 || (source.ndim > 0 && source.shape != nullptr), "it has no shape");
    type.shape = Shape({source.shape, static_cast<std::size_t>(source.ndim)});
    require(source.data != nullptr || type.shape.elements() == 0, "its data is null");
    data = static_cast<const std::byte*>(source.data) + source.byte_offset;
    for (int i = 0; source.strides != nullptr && i < type.shape.rank(); ++i) {
      view.push_back(type.shape[i], source.strides[i]);
    }
  }

  bool is_row_major() const { return view.is_contiguous() || type.shape.elements() == 0; }

  std::shared_ptr<DLManagedTensor> owner;
  DLDevice device{};
  TensorType type;
  const std::byte* data = nullptr;
  StridedView view;
};

Tensor in_host_memory(const Import& source) {
  if (source.device.device_type != kDLCPU && source.device.device_type != kDLCUDAHost) {
    fail(Code::unimplemented, "DLPack's device type {} is not host memory",
         static_cast<int>(source.device.device_type));
  }
  const DType dtype = source.type.dtype;
  const Shape& shape = source.type.shape;
  if (source.is_row_major()) {
    return Tensor::borrow(source.data, dtype, shape, [owner = source.owner] {});
  }
  require(reinterpret_cast<std::uintptr_t>(source.data) % size_of(dtype) == 0,
          "its data is misaligned");
  const StridedView dense = whole(shape);
  return Tensor::build(dtype, shape, [&](void* memory) {
    copy_elements(dtype, shape.elements(), source.data, {source.view, 0}, memory, {dense, 0});
  });
}

std::unique_ptr<Export> export_of(const Tensor& tensor, DLDevice device) {
  const auto* element = std::ranges::find(dlpack_types, tensor.dtype(), &DlpackType::dtype);
  require(element != dlpack_types.end(), "DLPack cannot hold {}", tensor.dtype());
  auto made = std::make_unique<Export>(Export{.tensor = tensor});
  std::ranges::copy(tensor.shape(), made->dims.begin());
  const int rank = tensor.shape().rank();
  for (int i = 0; i < rank; ++i) made->strides.at(i) = tensor.shape().elements(i + 1, rank);
  made->managed = {
      .dl_tensor = {.data = const_cast<void*>(tensor.data()),
                    .device = device,
                    .ndim = rank,
                    .dtype = {element->code, static_cast<std::uint8_t>(size_of(tensor.dtype()) * 8),
                              1},
                    .shape = made->dims.data(),
                    .strides = made->strides.data()},
      .manager_ctx = made.get(),
      .deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  return made;
}

}  // namespace

Tensor from_dlpack(DLManagedTensor* managed) {
  return in_host_memory(Import(managed));
}

TensorHandle from_dlpack(const Context& context, DLManagedTensor* managed, void* stream) {
  const Import source(managed);
  if (source.device.device_type != kDLCUDA) return context.tensor(in_host_memory(source), "CPU:0");
  require(source.is_row_major(), "a GPU's tensor must be in row-major order; make it contiguous");
  const std::shared_ptr<ContextImpl>& impl = Access::context(context);
  auto data = std::make_shared<HandleData>();
  data->device =
      find_device(impl->env().devices, {.type = "GPU", .index = source.device.device_id}).get();
  data->value = data->device->stream()->borrow(source.data, source.type, stream, source.owner);
  return Access::handle(impl, std::move(data));
}

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  return &export_of(tensor, {kDLCPU, 0}).release()->managed;
}

DLManagedTensor* to_dlpack(const TensorHandle& handle, void* stream) {
  require(handle.dtype() != DType::resource, "the handle is a variable's; use Variable::read");
  const HandleData& data = *Access::data(handle);
  DeviceStream* device_stream = data.remote ? nullptr : stream_of(data.value);
  if (device_stream == nullptr) return to_dlpack(handle.get());
  auto made = export_of(data.value, {kDLCUDA, data.device->name().index.value()});
  made->loan = device_stream->lend(data.value, stream);
  return &made.release()->managed;
}

}  // namespace troupe
