// Collectives start asynchronously, and execution continues until it needs their results.

#include <utility>

#include "devices/core/interconnect.hpp"
#include "devices/ops/communication/collective_inputs.hpp"
#include "devices/plan/execute/plan_execution.hpp"
#include "devices/plan/execute/recorded_group.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// Collectives are started in buckets of at least this size, which share one yield and their writes
// to the links.
constexpr std::size_t bucket_bytes = std::size_t{256} << 10;

Collective request_on(Device& device, const GraphNode& node, std::vector<Tensor> inputs) {
  if (device.is_host()) return Collective::of(node, inputs);
  for (Tensor& key : std::span(inputs).subspan(first_key_of(node.op))) key = to_host(key);
  Collective request = Collective::of(node, inputs);
  request.is_on_accelerator = carries_data(node.op);
  Interconnect* interconnect = device.interconnect();
  if (interconnect != nullptr && request.is_on_accelerator && request.group_size != 1) {
    request.prepared = interconnect->prepare(request);
  }
  return request;
}

}  // namespace

std::optional<PlanExecution::Yield> PlanExecution::start_collective(
    const Plan::Instruction& instruction) {
  Collective request = request_on(*plan_->device, instruction.node, tensors_of(instruction.inputs));
  const auto result = Promise<Tensor>::make();
  collectives_.insert_or_assign(instruction.outputs[0], result.future());
  if (request.group_size == 1 && request.group_key != recorded_group_key) {
    require(request.value.dtype() != DType::invalid, "no member sends the {}", describe(request));
    result.set_value(std::move(request.value));
    return {};
  }
  request.device = to_string(plan_->device->name());
  bucket_.bytes += request.type.byte_size();
  bucket_.started.emplace_back(std::move(request), result);
  if (bucket_.bytes < bucket_bytes) return {};
  return std::exchange(bucket_, {});
}

std::optional<PlanExecution::Yield> PlanExecution::await_collective(
    const Plan::Instruction& instruction) {
  Future<Tensor> result = std::move(collectives_.extract(instruction.outputs[0]).mapped());
  if (result.is_ready()) {
    result.throw_if_failed();
    store_supplied(instruction, result.take());
    return {};
  }
  bucket_.awaited = std::move(result);
  return std::exchange(bucket_, {});
}

}  // namespace troupe
