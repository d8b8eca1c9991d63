#include "devices/cuda/cudnn/cudnn_graph.hpp"

#include <array>

#include "devices/core/env_flags.hpp"
#include "devices/cuda/kernels/library_kernels.hpp"

namespace troupe::cuda {
namespace {

// In float32, dozens of configurations for the tensor cores come before the first without them.
constexpr std::int64_t max_configurations = 128;
constexpr std::size_t max_workspace_bytes = std::size_t{1} << 30;

CudnnDescriptor tensor(std::int64_t id, const CudnnLayout& layout) {
  return CudnnDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, layout.type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.dims)
      .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {tensor_alignment});
}

/// With float32 tensors, tensor cores mean TF32.
bool is_precise(const CudnnDescriptor& configuration, bool allows_tensor_cores) {
  const CudnnDescriptor engine =
      configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  const std::int64_t count = engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                         CUDNN_TYPE_NUMERICAL_NOTE, notes.size(), notes.data());
  return std::none_of(notes.begin(), notes.begin() + count, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           note == CUDNN_NUMERICAL_NOTE_FFT ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !allows_tensor_cores);
  });
}

Workspace workspace_of(const CudnnDescriptor& plan) {
  std::int64_t bytes = 0;
  plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &bytes);
  return {static_cast<std::size_t>(bytes)};
}

}  // namespace

CudnnDescriptor::CudnnDescriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  check(Cudnn::get().create_descriptor(type, &descriptor), "create a descriptor");
  descriptor_ = {descriptor, Cudnn::get().destroy_descriptor};
}

CudnnDescriptor& CudnnDescriptor::set(cudnnBackendAttributeName_t name,
                                      cudnnBackendAttributeType_t type, std::size_t count,
                                      const void* values) {
  check(Cudnn::get().set_attribute(get(), name, type, static_cast<std::int64_t>(count), values),
        "set an attribute");
  return *this;
}

CudnnDescriptor& CudnnDescriptor::set(cudnnBackendAttributeName_t name, const Ints& values) {
  return set(name, CUDNN_TYPE_INT64, values.size(), values.data());
}

CudnnDescriptor& CudnnDescriptor::link(cudnnBackendAttributeName_t name,
                                       const std::vector<CudnnDescriptor>& others) {
  std::vector<cudnnBackendDescriptor_t> descriptors;
  for (const CudnnDescriptor& other : others) {
    descriptors.push_back(other.get());
    referenced_.insert(referenced_.end(), other.referenced_.begin(), other.referenced_.end());
    referenced_.push_back(other.descriptor_);
  }
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, descriptors.size(),
             static_cast<const void*>(descriptors.data()));
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the handle stands for.
bool CudnnDescriptor::try_finalize() {
  return Cudnn::get().finalize(get()) == CUDNN_STATUS_SUCCESS;
}

CudnnDescriptor& CudnnDescriptor::finalize() {
  check(Cudnn::get().finalize(get()), "accept a description");
  return *this;
}

std::int64_t CudnnDescriptor::read(cudnnBackendAttributeName_t name,
                                   cudnnBackendAttributeType_t type, std::int64_t limit,
                                   void* values) const {
  std::int64_t count = 0;
  check(Cudnn::get().get_attribute(get(), name, type, limit, &count, values), "read an attribute");
  return std::min(count, limit);
}

std::vector<CudnnDescriptor> CudnnDescriptor::parts(cudnnBackendAttributeName_t name,
                                                    cudnnBackendDescriptorType_t type,
                                                    std::int64_t limit) const {
  std::vector<CudnnDescriptor> parts;
  std::vector<cudnnBackendDescriptor_t> descriptors;
  for (std::int64_t i = 0; i < limit; ++i) descriptors.push_back(parts.emplace_back(type).get());
  const std::int64_t count =
      read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, limit, static_cast<void*>(descriptors.data()));
  parts.erase(parts.begin() + count, parts.end());
  for (CudnnDescriptor& part : parts) {
    part.referenced_ = referenced_;
    part.referenced_.push_back(descriptor_);
  }
  return parts;
}

CudnnDescriptor CudnnGraph::input(int index, const CudnnLayout& layout) {
  return tensor(ids_.emplace_back(index), layout).finalize();
}

CudnnDescriptor CudnnGraph::output(const CudnnLayout& layout) {
  return tensor(ids_.emplace_back(output_id), layout).finalize();
}

CudnnDescriptor CudnnGraph::intermediate(CudnnLayout layout) {
  layout.type = CUDNN_DATA_FLOAT;
  return tensor(++last_id_, layout)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true)
      .finalize();
}

CudnnDescriptor CudnnGraph::scalar(float value, int rank) {
  scalar_ = value;
  return tensor(ids_.emplace_back(scalar_id), {CUDNN_DATA_FLOAT, Ints(rank, 1), Ints(rank, 1)})
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
      .finalize();
}

std::vector<CudnnDescriptor> CudnnGraph::configurations(cudnnBackendHeurMode_t mode,
                                                        const CudnnLock& lock) const {
  const bool allows_tensor_cores = allows_tf32() || dtype_ != DType::float32;
  CudnnDescriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, lock.handle());
  if (!graph.try_finalize()) return {};
  CudnnDescriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristic.try_finalize()) return {};
  std::vector<CudnnDescriptor> found = heuristic.parts(
      CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, max_configurations);
  std::erase_if(found, [&](const auto& each) { return !is_precise(each, allows_tensor_cores); });
  return found;
}

bool CudnnGraph::has_engine(int gpu) const {
  return !configurations(CUDNN_HEUR_MODE_A, CudnnLock(gpu)).empty();
}

KernelPtr CudnnGraph::compile(Engines engines, const StreamPtr& stream) const {
  const CudnnLock lock(*stream);
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const CudnnDescriptor& configuration : configurations(mode, lock)) {
      CudnnDescriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, lock.handle())
          .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configuration});
      if (plan.try_finalize() && workspace_of(plan).bytes <= max_workspace_bytes) {
        return kernel_of(plan, stream);
      }
    }
    if (engines == Engines::recommended) break;
  }
  return nullptr;
}

KernelPtr CudnnGraph::kernel_of(const CudnnDescriptor& plan, const StreamPtr& stream) const {
  const Workspace workspace = workspace_of(plan);
  const auto run = [plan, stream, workspace, ids = ids_, value = scalar_](const KernelCall& call) {
    alignas(tensor_alignment) const float scalar = value;
    std::vector<const void*> addresses;
    for (const std::int64_t id : ids) {
      if (id == scalar_id) {
        addresses.push_back(&scalar);
      } else {
        addresses.push_back(id == output_id ? call.outputs[0] : call.inputs[id]);
      }
    }
    CudnnDescriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.size(),
             static_cast<const void*>(addresses.data()))
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace.within(call.scratch))
        .finalize();
    check(Cudnn::get().execute(CudnnLock(*stream).handle(), plan.get(), pack.get()), "run a plan");
  };
  return make_kernel(run, {.scratch_bytes = workspace.scratch_bytes()});
}

}  // namespace troupe::cuda
