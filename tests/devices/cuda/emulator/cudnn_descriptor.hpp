#pragma once

#include <cstring>
#include <map>
#include <memory>

#include "tests/devices/cuda/emulator/cudnn_tensor.hpp"

// The graph interface of the emulated cuDNN.
namespace troupe::emulator {

/// Reading an attribute that was never set, or as another type, throws.
struct Descriptor {
  struct Attribute {
    cudnnBackendAttributeType_t type;
    std::vector<char> bytes;
    std::vector<std::shared_ptr<const Descriptor>> descriptors;
  };

  cudnnBackendDescriptorType_t type;
  bool is_final = false;
  std::map<cudnnBackendAttributeName_t, Attribute> attributes;

  const Attribute& at(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t wanted) const;
  const Descriptor& part(cudnnBackendAttributeName_t name) const {
    return *at(name, CUDNN_TYPE_BACKEND_DESCRIPTOR).descriptors.at(0);
  }

  template <class T>
  std::vector<T> values(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t as) const {
    const std::vector<char>& bytes = at(name, as).bytes;
    std::vector<T> result(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void*>(result.data()), bytes.data(), bytes.size());
    return result;
  }
  template <class T>
  T value(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t as) const {
    return values<T>(name, as).at(0);
  }
  CudnnTensor::Ints ints(cudnnBackendAttributeName_t name) const {
    return values<std::int64_t>(name, CUDNN_TYPE_INT64);
  }
  bool flag(cudnnBackendAttributeName_t name) const {
    return attributes.contains(name) && value<char>(name, CUDNN_TYPE_BOOLEAN) != 0;
  }

  /// Of a tensor.
  CudnnTensor layout() const;
  std::int64_t id() const { return ints(CUDNN_ATTR_TENSOR_UNIQUE_ID).at(0); }
};

/// The tensors of one execution, by their ids.
struct Execution {
  std::map<std::int64_t, void*> addresses;
  /// The tensors that are virtual, or passed by value.
  std::map<std::int64_t, std::vector<double>> held;
  bool uses_tensor_cores = false;

  std::vector<double> read(const Descriptor& tensor, bool is_factor = false) const;
  void write(const Descriptor& tensor, std::vector<double> values);
};

/// Whether the tensors of a convolution, a pointwise op or an attention fit together.
bool is_valid_operation(const Descriptor& operation);
/// Whether cuDNN 9 has an engine for these operations as a whole.
bool has_engine(const std::vector<std::shared_ptr<const Descriptor>>& operations);
void execute(const Descriptor& operation, Execution& execution);

}  // namespace troupe::emulator
