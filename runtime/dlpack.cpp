#include "troupe/dlpack.hpp"

#include <dlpack/dlpack.h>

#include <algorithm>

#include "devices/cpu/cursor.hpp"
#include "messages/buffer.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

// DLPack 0.8 gave this a name.
constexpr std::uint8_t bool_code = 6;

struct Element {
  DType dtype;
  std::uint8_t code;
};

constexpr std::array elements{
    Element{DType::int8, kDLInt},          Element{DType::int16, kDLInt},
    Element{DType::int32, kDLInt},         Element{DType::int64, kDLInt},
    Element{DType::uint8, kDLUInt},        Element{DType::uint16, kDLUInt},
    Element{DType::uint32, kDLUInt},       Element{DType::uint64, kDLUInt},
    Element{DType::float16, kDLFloat},     Element{DType::float32, kDLFloat},
    Element{DType::float64, kDLFloat},     Element{DType::bfloat16, kDLBfloat},
    Element{DType::complex64, kDLComplex}, Element{DType::complex128, kDLComplex},
    Element{DType::boolean, bool_code},
};

DType dtype_from(DLDataType type) {
  for (const auto [dtype, code] : elements) {
    if (code == type.code && size_of(dtype) * 8 == type.bits && type.lanes == 1) return dtype;
  }
  fail(Code::unimplemented, "DLPack's type {} of {} bits and {} lanes is not supported", type.code,
       type.bits, type.lanes);
}

struct Export {
  DLManagedTensor managed;
  Tensor tensor;
  std::array<std::int64_t, Shape::max_rank> dims;
};

}  // namespace

Tensor from_dlpack(DLManagedTensor* managed) {
  require(managed != nullptr, "the DLPack tensor is null");
  const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  const DLTensor& source = managed->dl_tensor;
  if (source.device.device_type != kDLCPU && source.device.device_type != kDLCUDAHost) {
    fail(Code::unimplemented, "DLPack's device type {} is not host memory",
         static_cast<int>(source.device.device_type));
  }
  const DType dtype = dtype_from(source.dtype);
  require(source.ndim == 0 || (source.ndim > 0 && source.shape != nullptr), "it has no shape");
  const Shape shape({source.shape, static_cast<std::size_t>(source.ndim)});
  require(source.data != nullptr || shape.elements() == 0, "its data is null");
  const auto* data = static_cast<const std::byte*>(source.data) + source.byte_offset;

  StridedView view;
  for (int i = 0; source.strides != nullptr && i < shape.rank(); ++i) {
    view.push_back(shape[i], source.strides[i]);
  }
  if (view.is_contiguous() || shape.elements() == 0) {
    return Tensor::borrow(data, dtype, shape, [owner] {});
  }
  require(reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) == 0, "its data is misaligned");
  const StridedView dense = whole(shape);
  return Tensor::build(dtype, shape, [&](void* memory) {
    cpu::copy_elements(dtype, shape.elements(), data, {view, 0}, memory, {dense, 0});
  });
}

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  const auto* element = std::ranges::find(elements, tensor.dtype(), &Element::dtype);
  require(element != elements.end(), "DLPack cannot hold {}", tensor.dtype());
  auto made = std::make_unique<Export>(Export{.tensor = tensor});
  std::ranges::copy(tensor.shape(), made->dims.begin());
  made->managed = {
      .dl_tensor = {.data = const_cast<void*>(tensor.data()),
                    .device = {kDLCPU, 0},
                    .ndim = tensor.shape().rank(),
                    .dtype = {element->code, static_cast<std::uint8_t>(size_of(tensor.dtype()) * 8),
                              1},
                    .shape = made->dims.data()},
      .manager_ctx = made.get(),
      .deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  return &made.release()->managed;
}

}  // namespace troupe
