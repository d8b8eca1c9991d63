#pragma once

#include "devices/core/kernel.hpp"
#include "devices/cuda/cudnn/cudnn.hpp"

namespace troupe::cuda {

/// A descriptor of cuDNN's graph API. Copies share it, and it keeps the descriptors that it refers
/// to alive.
class CudnnDescriptor {
 public:
  explicit CudnnDescriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return descriptor_.get(); }

  template <class T>
  CudnnDescriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                       const T& value) {
    return set(name, type, 1, static_cast<const void*>(&value));
  }
  CudnnDescriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                       std::size_t count, const void* values);
  CudnnDescriptor& set(cudnnBackendAttributeName_t name, const Ints& values);
  CudnnDescriptor& link(cudnnBackendAttributeName_t name,
                        const std::vector<CudnnDescriptor>& others);

  /// False if cuDNN refuses what it describes.
  bool try_finalize();
  CudnnDescriptor& finalize();

  /// Up to `limit` descriptors that an attribute holds.
  std::vector<CudnnDescriptor> parts(cudnnBackendAttributeName_t name,
                                     cudnnBackendDescriptorType_t type, std::int64_t limit) const;
  /// Returns how many values it wrote.
  std::int64_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                    std::int64_t limit, void* values) const;

 private:
  std::vector<std::shared_ptr<void>> referenced_;
  std::shared_ptr<void> descriptor_;
};

/// Operations that one of cuDNN's engines is to run as a whole, on tensors of one dtype.
class CudnnGraph {
 public:
  /// Which of cuDNN's engines to consider. Its fallback engines are slow, but accept any graph.
  enum class Engines : std::uint8_t { recommended, any };

  explicit CudnnGraph(DType dtype) : dtype_(dtype) {}

  /// The tensors for the kernel's input at `index`, and for its one output.
  CudnnDescriptor input(int index, const CudnnLayout& layout);
  CudnnDescriptor output(const CudnnLayout& layout);
  /// A float32 tensor between two operations, which never reaches memory.
  CudnnDescriptor intermediate(CudnnLayout layout);
  /// The graph's one scalar.
  CudnnDescriptor scalar(float value, int rank);

  void add(CudnnDescriptor operation) { operations_.push_back(operation.finalize()); }

  /// Whether an engine takes the graph at the precision that is wanted. It compiles nothing.
  bool has_engine(int gpu) const;
  /// Returns null if no engine accepts the graph.
  KernelPtr compile(Engines engines, const StreamPtr& stream) const;

 private:
  /// A tensor's id says where the kernel finds its address. An input's id is its position.
  static constexpr std::int64_t output_id = 100;
  static constexpr std::int64_t scalar_id = 101;

  /// The engine configurations, in the order that cuDNN's heuristic ranks them.
  std::vector<CudnnDescriptor> configurations(cudnnBackendHeurMode_t mode,
                                              const CudnnLock& lock) const;
  KernelPtr kernel_of(const CudnnDescriptor& plan, const StreamPtr& stream) const;

  DType dtype_;
  std::vector<CudnnDescriptor> operations_;
  Ints ids_;
  std::int64_t last_id_ = scalar_id;
  float scalar_ = 0;
};

}  // namespace troupe::cuda
