// The life of the emulated cuDNN's descriptors, from a tensor to an executed plan.

#include "tests/devices/cuda/emulator/cudnn_descriptor.hpp"

#include <algorithm>
#include <stdexcept>

#include "tests/devices/cuda/emulator/stream.hpp"

namespace troupe::emulator {
namespace {

constexpr cudnnStatus_t success = CUDNN_STATUS_SUCCESS;
constexpr cudnnStatus_t bad = CUDNN_STATUS_BAD_PARAM;
constexpr std::int64_t workspace_bytes = 1000;

Descriptor& of(cudnnBackendDescriptor_t descriptor) {
  return *static_cast<Descriptor*>(descriptor);
}

std::size_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE ||
                       type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
  return is_wide ? 8 : 4;
}

Descriptor::Attribute plain(cudnnBackendAttributeType_t type, const void* values,
                            std::int64_t count = 1) {
  const auto* first = static_cast<const char*>(values);
  return {type, {first, first + (count * size_of(type))}};
}

Descriptor::Attribute holding(const std::vector<Descriptor>& descriptors) {
  Descriptor::Attribute attribute{CUDNN_TYPE_BACKEND_DESCRIPTOR};
  for (const Descriptor& each : descriptors) {
    attribute.descriptors.push_back(std::make_shared<Descriptor>(each));
  }
  return attribute;
}

const auto& operations_of(const Descriptor& graph) {
  return graph.at(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR).descriptors;
}

/// As on a GPU, an engine for the tensor cores comes first, whatever the dtype.
std::vector<Descriptor> configurations(const Descriptor& graph, bool is_last_resort) {
  if (!has_engine(operations_of(graph))) return {};
  std::vector<Descriptor> found;
  for (const bool uses_tensor_cores : {true, false}) {
    if (uses_tensor_cores && is_last_resort) continue;
    const auto note = CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    const Descriptor engine{CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                            true,
                            {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, holding({graph})},
                             {CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                              plain(CUDNN_TYPE_NUMERICAL_NOTE, &note, uses_tensor_cores ? 1 : 0)}}};
    found.push_back({CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                     true,
                     {{CUDNN_ATTR_ENGINECFG_ENGINE, holding({engine})}}});
  }
  return found;
}

/// Adds the attributes that cuDNN works out, and says whether the rest are valid.
bool complete(Descriptor& it) {
  const auto has_handle = [&](cudnnBackendAttributeName_t name) {
    return it.value<void*>(name, CUDNN_TYPE_HANDLE) != nullptr;
  };
  switch (it.type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
      return it.layout().is_valid() && it.ints(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT).at(0) > 0;
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
      return it.value<int>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE) ==
                 CUDNN_DATA_FLOAT &&
             it.value<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE) ==
                 CUDNN_CROSS_CORRELATION;
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
      return it.value<int>(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE) ==
             CUDNN_DATA_FLOAT;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      return has_handle(CUDNN_ATTR_OPERATIONGRAPH_HANDLE) && !operations_of(it).empty();
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      it.attributes[CUDNN_ATTR_ENGINEHEUR_RESULTS] =
          holding(configurations(it.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
                                 it.value<int>(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE) ==
                                     CUDNN_HEUR_MODE_FALLBACK));
      return true;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      it.attributes[CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE] =
          plain(CUDNN_TYPE_INT64, &workspace_bytes);
      return has_handle(CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
      return it.ints(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() ==
             it.values<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR).size();
    default: return is_valid_operation(it);
  }
}

/// Checks the address of each tensor of `operation`, and reads those that are passed by value.
bool bind(const Descriptor& operation, Execution& execution) {
  for (const auto& [name, attribute] : operation.attributes) {
    for (const auto& tensor : attribute.descriptors) {
      if (tensor->type != CUDNN_BACKEND_TENSOR_DESCRIPTOR ||
          tensor->flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) {
        continue;
      }
      const void* address = execution.addresses[tensor->id()];
      const bool by_value = tensor->flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE);
      if (!is_aligned(address, tensor->ints(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)[0])) return false;
      if (by_value) execution.held[tensor->id()] = tensor->layout().read(address);
    }
  }
  return true;
}

}  // namespace

const Descriptor::Attribute& Descriptor::at(cudnnBackendAttributeName_t name,
                                            cudnnBackendAttributeType_t wanted) const {
  const Attribute& attribute = attributes.at(name);
  if (attribute.type != wanted) throw std::out_of_range("an attribute has another type");
  return attribute;
}

CudnnTensor Descriptor::layout() const {
  return {value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE),
          ints(CUDNN_ATTR_TENSOR_DIMENSIONS), ints(CUDNN_ATTR_TENSOR_STRIDES)};
}

std::vector<double> Execution::read(const Descriptor& tensor, bool is_factor) const {
  if (held.contains(tensor.id())) return held.at(tensor.id());
  return tensor.layout().read(addresses.at(tensor.id()), is_factor && uses_tensor_cores);
}

void Execution::write(const Descriptor& tensor, std::vector<double> values) {
  if (tensor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) {
    held[tensor.id()] = std::move(values);
  } else {
    tensor.layout().write(addresses.at(tensor.id()), values);
  }
}

}  // namespace troupe::emulator

using namespace troupe::emulator;

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  *descriptor = new Descriptor{type};
  return success;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete &of(descriptor);
  return success;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  if (of(descriptor).is_final || count < 1) return bad;
  if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    of(descriptor).attributes[name] = plain(type, values, count);
    return success;
  }
  std::vector<Descriptor> named;
  for (int64_t i = 0; i < count; ++i) named.push_back(of(static_cast<void* const*>(values)[i]));
  of(descriptor).attributes[name] = holding(named);
  return std::ranges::all_of(named, &Descriptor::is_final) ? success : bad;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  Descriptor& it = of(descriptor);
  try {
    it.is_final = complete(it);
  } catch (const std::out_of_range&) {
    it.is_final = false;
  }
  return it.is_final ? success : bad;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t limit,
                                       int64_t* count, void* values) {
  const auto found = of(descriptor).attributes.find(name);
  if (!of(descriptor).is_final || found == of(descriptor).attributes.end() ||
      found->second.type != type) {
    return bad;
  }
  const auto& [its_type, bytes, parts] = found->second;
  *count = static_cast<int64_t>(parts.size() + (bytes.size() / size_of(type)));
  std::copy_n(bytes.begin(), std::min(bytes.size(), limit * size_of(type)),
              static_cast<char*>(values));
  for (int64_t i = 0; i < std::min(limit, std::ssize(parts)); ++i) {
    Descriptor& target = of(static_cast<void**>(values)[i]);
    if (target.type != parts[i]->type) return bad;
    target = *parts[i];
  }
  return success;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t variants) {
  const Descriptor& pack = of(variants);
  if (!of(plan).is_final || !pack.is_final) return bad;
  const Descriptor& engine =
      of(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).part(CUDNN_ATTR_ENGINECFG_ENGINE);
  Execution bound{.uses_tensor_cores =
                      !engine.attributes.at(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE).bytes.empty()};
  const auto ids = pack.ints(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto data = pack.values<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR);
  for (std::size_t i = 0; i < ids.size(); ++i) bound.addresses[ids[i]] = data[i];
  const auto& operations = operations_of(engine.part(CUDNN_ATTR_ENGINE_OPERATION_GRAPH));
  void* workspace = pack.value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR);
  const auto binds = [&](const auto& operation) { return bind(*operation, bound); };
  if (!is_aligned(workspace, 128) || !std::ranges::all_of(operations, binds)) return bad;
  enqueue(handle->stream, [operations, bound, workspace] {
    std::memset(workspace, 0xff, workspace_bytes);
    Execution execution = bound;
    for (const auto& operation : operations) execute(*operation, execution);
  });
  return success;
}
