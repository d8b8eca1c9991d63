#include "runtime/c_api/core/tensor.hpp"

#include <functional>
#include <numeric>
#include <vector>

#include "messages/core/dtypes.hpp"
#include "runtime/c_api/core/status.hpp"
#include "tensorflow/c/tf_tstring.h"

namespace troupe::c_api {
namespace {

/// Memory that belongs to the program.
class CallerBuffer final : public Buffer {
 public:
  using Deallocator = void (*)(void*, std::size_t, void*);

  CallerBuffer(void* data, std::size_t length, Deallocator deallocator, void* argument)
      : Buffer(static_cast<std::byte*>(data)),
        length_(length),
        deallocator_(deallocator),
        argument_(argument) {}
  CallerBuffer(const CallerBuffer&) = delete;
  CallerBuffer& operator=(const CallerBuffer&) = delete;
  ~CallerBuffer() override {
    if (deallocator_ != nullptr) deallocator_(data(), length_, argument_);
  }

 private:
  std::size_t length_;
  Deallocator deallocator_;
  void* argument_;
};

/// The strings of a result. The program may free them first, which leaves them empty.
class TStringBuffer final : public Buffer {
 public:
  // Moving a vector keeps the address of its elements.
  explicit TStringBuffer(std::vector<TF_TString> strings)
      : Buffer(reinterpret_cast<std::byte*>(strings.data())), strings_(std::move(strings)) {}
  TStringBuffer(const TStringBuffer&) = delete;
  TStringBuffer& operator=(const TStringBuffer&) = delete;
  ~TStringBuffer() override {
    for (TF_TString& text : strings_) TF_TString_Dealloc(&text);
  }

  void assign(std::size_t index, const std::string& text) {
    char* characters = TF_TString_ResizeUninitialized(&strings_[index], text.size());
    if (characters == nullptr) throw std::bad_alloc();
    std::ranges::copy(text, characters);
  }

 private:
  std::vector<TF_TString> strings_;
};

/// The bytes that the elements take. Throws for a shape that no memory could hold.
std::size_t required_bytes(TF_DataType dtype, std::span<const std::int64_t> dims) {
  std::int64_t bytes = std::max<std::size_t>(TF_DataTypeSize(dtype), 1);
  if (dtype == TF_STRING) bytes = sizeof(TF_TString);
  for (const std::int64_t size : dims) {
    require(size >= 0, "a tensor cannot have a dimension of {}", size);
    require(!__builtin_mul_overflow(bytes, size, &bytes), "the tensor has too many elements");
  }
  return bytes;
}

bool is_aligned(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) % Buffer::alignment == 0;
}

std::shared_ptr<Buffer> allocate_bytes(std::size_t length) {
  require(length <= PTRDIFF_MAX / 2, "the tensor is too large");
  return Buffer::allocate(length);
}

TF_Tensor* new_tensor(TF_DataType dtype, const std::int64_t* dims, int rank,
                      std::shared_ptr<Buffer> buffer, std::size_t length) {
  const std::span sizes = array_of(dims, rank, "dimensions");
  // The size of a string is only checked when it is read, as in TensorFlow.
  if (required_bytes(dtype, sizes) > length && TF_DataTypeSize(dtype) > 0) return nullptr;
  const std::span bytes(buffer->data(), length);
  return new TF_Tensor{dtype, {sizes.begin(), sizes.end()}, std::move(buffer), bytes};
}

Tensor copy_strings(const TF_Tensor& tensor, const Shape& shape) {
  return Tensor::build(DType::string, shape, [&](void* memory) {
    const auto* strings = reinterpret_cast<const TF_TString*>(tensor.bytes.data());
    for (std::int64_t i = 0; i < shape.elements(); ++i) {
      static_cast<std::string*>(memory)[i] =
          std::string_view(TF_TString_GetDataPointer(strings + i), TF_TString_GetSize(strings + i));
    }
  });
}

}  // namespace

Tensor from_c(const TF_Tensor* tensor) {
  require(tensor != nullptr, "the tensor is null");
  const std::span dims(tensor->dims.data(), tensor->dims.size());
  const TensorType type{from_c(tensor->dtype), Shape(dims)};
  if (type.dtype != DType::string &&
      (TF_DataTypeSize(tensor->dtype) == 0 || is_unsupported(type.dtype))) {
    fail(Code::unimplemented, "a TF_Tensor of {} is not supported", type.dtype);
  }
  const std::byte* data = tensor->bytes.data();
  require(tensor->bytes.size() >= required_bytes(tensor->dtype, dims) &&
              (data != nullptr || type.shape.elements() == 0),
          "the tensor has no memory for the elements of {}", to_string(type));
  if (type.dtype == DType::string) return copy_strings(*tensor, type.shape);
  if (data == nullptr || reinterpret_cast<std::uintptr_t>(data) % size_of(type.dtype) != 0) {
    return Tensor::borrow(data, type.dtype, type.shape);
  }
  return Buffer::view(tensor->buffer, type, data - tensor->buffer->data());
}

TensorPtr to_c(const Tensor& tensor) {
  if (tensor.dtype() == DType::resource || tensor.dtype() == DType::variant) {
    fail(Code::unimplemented, "a TF_Tensor of {} is not supported", tensor.dtype());
  }
  const Shape& shape = tensor.shape();
  auto result =
      std::make_unique<TF_Tensor>(TF_Tensor{to_c(tensor.dtype()), {shape.begin(), shape.end()}});
  if (tensor.dtype() != DType::string) {
    result->buffer = Buffer::shared(tensor);
    result->bytes = {static_cast<std::byte*>(const_cast<void*>(tensor.data())), tensor.byte_size()};
    return result;
  }
  const std::span strings = tensor.values<std::string>();
  auto buffer = std::make_shared<TStringBuffer>(std::vector<TF_TString>(strings.size()));
  for (std::size_t i = 0; i < strings.size(); ++i) buffer->assign(i, strings[i]);
  result->bytes = {buffer->data(), strings.size() * sizeof(TF_TString)};
  result->buffer = std::move(buffer);
  return result;
}

}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

size_t TF_DataTypeSize(TF_DataType dtype) {
  if (dtype == TF_STRING || dtype == TF_RESOURCE || dtype == TF_VARIANT) return 0;
  return dtype >= TF_FLOAT8_E5M2 && dtype <= TF_UINT4 ? 1 : size_of(from_c(dtype));
}

TF_Tensor* TF_NewTensor(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t length,
                        void (*deallocator)(void*, size_t, void*), void* arg) {
  return report_to(nullptr, [&] {
    std::shared_ptr<Buffer> buffer = std::make_shared<CallerBuffer>(data, length, deallocator, arg);
    // TensorFlow copies such memory too, so programs get away with freeing or reusing it at once.
    if (TF_DataTypeSize(dtype) > 0 && !is_aligned(data)) {
      const std::shared_ptr<Buffer> original = std::exchange(buffer, allocate_bytes(length));
      std::copy_n(original->data(), length, buffer->data());
    }
    return new_tensor(dtype, dims, rank, std::move(buffer), length);
  });
}

TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int rank, size_t length) {
  return report_to(nullptr, [&] {
    std::shared_ptr<Buffer> buffer = allocate_bytes(length);
    if (dtype == TF_STRING) std::fill_n(buffer->data(), length, std::byte{});
    return new_tensor(dtype, dims, rank, std::move(buffer), length);
  });
}

void TF_DeleteTensor(TF_Tensor* tensor) {
  delete tensor;
}

TF_DataType TF_TensorType(const TF_Tensor* tensor) {
  return tensor->dtype;
}

int TF_NumDims(const TF_Tensor* tensor) {
  return static_cast<int>(tensor->dims.size());
}

int64_t TF_Dim(const TF_Tensor* tensor, int axis) {
  return axis >= 0 && axis < TF_NumDims(tensor) ? tensor->dims[axis] : -1;
}

int64_t TF_TensorElementCount(const TF_Tensor* tensor) {
  // In this order no product overflows, even where one size is 0 and the later ones are huge.
  return std::accumulate(tensor->dims.begin(), tensor->dims.end(), std::int64_t{1},
                         std::multiplies());
}

size_t TF_TensorByteSize(const TF_Tensor* tensor) {
  return tensor->bytes.size();
}

void* TF_TensorData(const TF_Tensor* tensor) {
  return tensor->bytes.data();
}

void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType dtype, TF_Tensor* to,
                          const int64_t* dims, int rank, TF_Status* status) {
  report_to(status, [&] {
    require(TF_DataTypeSize(from->dtype) > 0 && TF_DataTypeSize(dtype) > 0,
            "{} cannot be bitcast to {}", from_c(from->dtype), from_c(dtype));
    const std::span sizes = array_of(dims, rank, "dimensions");
    const std::size_t bytes = required_bytes(dtype, sizes);
    const std::size_t available = TF_TensorElementCount(from) * TF_DataTypeSize(from->dtype);
    require(bytes == available, "a tensor of {} bytes cannot be bitcast to one of {}", available,
            bytes);
    *to = {dtype, {sizes.begin(), sizes.end()}, from->buffer, from->bytes};
  });
}

TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor) {
  const bool is_callers = dynamic_cast<CallerBuffer*>(tensor->buffer.get()) != nullptr;
  return !is_callers && tensor->buffer.use_count() == 1 ? tensor : nullptr;
}

size_t TF_TensorDefaultAlignment() {
  return Buffer::alignment;
}

bool TF_TensorIsAligned(const TF_Tensor* tensor) {
  return is_aligned(tensor->bytes.data());
}
