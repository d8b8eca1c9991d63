#include "devices/cuda/cuda_device.hpp"

#include <algorithm>

#include "devices/cuda/kernels.hpp"
#include "devices/ops/elementwise.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/passes.hpp"

namespace troupe {
namespace cuda {
namespace {

struct Entry {
  KernelPtr (*factory)(const Operation&, const StreamPtr&);
  bool (*accepts)(const Operation&);
};

bool is_float(const Operation& op) {
  return op.output().dtype == DType::float32;
}

bool is_short_float_program(const Operation& op) {
  const auto program = ElementwiseProgram::of(op);
  return is_float(op) && program.within_bounds() &&
         std::ranges::none_of(program.steps, is_special, &ElementwiseProgram::Step::formula);
}

bool has_small_elements(const Operation& op) {
  return !op.outputs().empty() && size_of(op.output().dtype) <= sizeof(std::uint64_t);
}

bool is_float_product(const Operation& op) {
  return is_float(op) && op.shape(0).elements() > 0;
}

bool is_cast_to_float(const Operation& op) {
  constexpr std::array sources{DType::uint8, DType::boolean, DType::int32, DType::int64};
  return is_float(op) && std::ranges::count(sources, op.dtype(0)) > 0;
}

std::optional<Entry> find_entry(std::string_view op) {
  switch (definition_of(op).family) {
    case Family::rearrange: return Entry{rearrange, has_small_elements};
    case Family::elementwise: return Entry{elementwise, is_short_float_program};
    case Family::reduction: return Entry{reduce, is_float};
    default: break;
  }
  if (op == "MatMul") return Entry{matmul, is_float_product};
  if (op == "Cast") return Entry{cast_to_float, is_cast_to_float};
  if (op == "Softmax") return Entry{softmax, is_float};
  if (op == "SparseSoftmaxCrossEntropyWithLogits") return Entry{sparse_cross_entropy, is_float};
  return {};
}

class CudaDevice final : public Device {
 public:
  // One stream takes its work from one thread at a time.
  explicit CudaDevice(int card) : Device({.type = "GPU", .index = card}, 1, 1), card_(card) {}

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return stream()->allocate(bytes); }

  Tensor adopt(const Tensor& tensor) override {
    return stream()->holds(tensor) ? tensor : stream()->upload(to_host(tensor));
  }

  bool knows(std::string_view op) const override {
    const OpDefinition* definition = find_op(op);
    return definition != nullptr && (definition->family <= Family::view || find_entry(op));
  }

  bool accepts(const Operation& operation) const override {
    const std::optional<Entry> entry = find_entry(operation.op());
    return entry && entry->accepts(operation);
  }

  Graph optimise(Graph graph) const override { return fuse_elementwise(graph); }

  KernelPtr prepare(const Operation& operation, int /*threads*/) override {
    const CurrentCard current(card_);
    return find_entry(operation.op()).value().factory(operation, stream());
  }

  void enter(int /*threads*/, FunctionRef<void()> body) override {
    const CurrentCard current(card_);
    body();
  }

  void finish() override { stream()->synchronize(); }

 private:
  StreamPtr stream() {
    const std::scoped_lock lock(mutex_);
    if (!stream_) stream_ = std::make_shared<Stream>(card_);
    return stream_;
  }

  int card_;
  std::mutex mutex_;
  StreamPtr stream_;
};

}  // namespace
}  // namespace cuda

Devices find_cuda_devices() {
  int cards = 0;
  if (cudaGetDeviceCount(&cards) != cudaSuccess) return {};
  Devices devices;
  for (int card = 0; card < cards; ++card)
    devices.push_back(std::make_shared<cuda::CudaDevice>(card));
  return devices;
}

}  // namespace troupe
