#include "devices/cuda/nccl/collective.hpp"

#include <optional>

#include "messages/core/dtypes.hpp"

namespace troupe::cuda {
namespace {

using Kind = Collective::Kind;

std::optional<ncclDataType_t> number_type(DType dtype) {
  switch (dtype) {
    case DType::int8: return ncclInt8;
    case DType::uint8: return ncclUint8;
    case DType::int32: return ncclInt32;
    case DType::uint32: return ncclUint32;
    case DType::int64: return ncclInt64;
    case DType::uint64: return ncclUint64;
    case DType::float16: return ncclFloat16;
    case DType::bfloat16: return ncclBfloat16;
    case DType::float32: return ncclFloat32;
    case DType::float64: return ncclFloat64;
    default: return {};
  }
}

/// NCCL's minimum and maximum lose NaN, and some releases divide negative sums as unsigned.
std::optional<ncclRedOp_t> reduction_of(const Collective& request) {
  const bool is_float = is_floating(request.type.dtype);
  if (request.averaged) {
    return is_float && request.merge == Formula::add ? std::optional(ncclAvg) : std::nullopt;
  }
  if (request.merge == Formula::add) return ncclSum;
  if (request.merge == Formula::multiply) return ncclProd;
  if (is_float) return {};
  return request.merge == Formula::maximum ? ncclMax : ncclMin;
}

Tensor allocate_result(const Collective& request, Stream& stream) {
  const TensorType type = request.result_type(request.group_size.value());
  return Buffer::view(stream.allocate(type.byte_size()), type);
}

}  // namespace

bool NcclCollective::is_supported(const Collective& request) {
  if (request.type.shape.elements() == 0) return false;
  if (request.kind != Kind::all_reduce && request.kind != Kind::reduce_scatter) return true;
  return number_type(request.type.dtype) && reduction_of(request);
}

NcclCollective::NcclCollective(Interconnect& owner, const Collective& request, Stream& stream)
    : PreparedCollective(owner, allocate_result(request, stream)),
      request_(request),
      ready_(stream.handle()) {}

void NcclCollective::launch(ncclComm_t communicator, int root, cudaStream_t stream) const {
  const Nccl& api = Nccl::get();
  ready_.make_stream_wait(stream);
  // Only the root of a broadcast has a value.
  const void* source = request_.value.dtype() != DType::invalid ? request_.value.data() : target();
  const std::size_t bytes = request_.type.byte_size();
  switch (request_.kind) {
    case Kind::broadcast:
      return check(api.broadcast(source, target(), bytes, ncclUint8, root, communicator, stream),
                   "start a broadcast");
    case Kind::all_gather:
      return check(api.all_gather(source, target(), bytes, ncclUint8, communicator, stream),
                   "start an all-gather");
    case Kind::all_to_all: return launch_all_to_all(communicator, stream);
    default: break;
  }
  const auto reduce = request_.kind == Kind::all_reduce ? api.all_reduce : api.reduce_scatter;
  check(reduce(source, target(), result.shape().elements(), number_type(result.dtype()).value(),
               reduction_of(request_).value(), communicator, stream),
        "start a reduction");
}

void NcclCollective::launch_all_to_all(ncclComm_t communicator, cudaStream_t stream) const {
  const Nccl& api = Nccl::get();
  const int size = request_.group_size.value();
  const std::size_t bytes = result.byte_size() / size;
  const auto* source = static_cast<const std::byte*>(request_.value.data());
  check(api.start_group(), "start an all-to-all");
  // The group has to be ended whatever happens, and its end reports the errors within it.
  for (int peer = 0; peer < size; ++peer) {
    const std::size_t offset = bytes * (request_.slices.empty() ? peer : request_.slices[peer]);
    api.send(source + offset, bytes, ncclUint8, peer, communicator, stream);
    api.receive(target() + offset, bytes, ncclUint8, peer, communicator, stream);
  }
  check(api.end_group(), "start an all-to-all");
}

}  // namespace troupe::cuda
