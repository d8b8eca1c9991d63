#include "devices/cpu/cpu_device.hpp"

#include <algorithm>

#include "devices/cpu/buffer_pool.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/threads.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/passes.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace cpu {
namespace {

using Factory = KernelPtr (*)(const Operation&);

struct Entry {
  std::string_view op;
  Factory factory;
};

constexpr std::array own_kernels{
    Entry{"ArgMax", search},
    Entry{"ArgMin", search},
    Entry{"AvgPool", pooling},
    Entry{"AvgPoolGrad", pooling_gradient},
    Entry{"Cast", cast},
    Entry{"Conv2D", convolution},
    Entry{"Conv2DBackpropFilter", convolution},
    Entry{"Conv2DBackpropInput", convolution},
    Entry{"DepthwiseConv2dNative", convolution},
    Entry{"DepthwiseConv2dNativeBackpropFilter", convolution},
    Entry{"DepthwiseConv2dNativeBackpropInput", convolution},
    Entry{"GatherV2", gather},
    Entry{"LogSoftmax", softmax},
    Entry{"MatMul", matmul},
    Entry{"MaxPool", pooling},
    Entry{"MaxPoolGrad", pooling_gradient},
    Entry{"Select", select},
    Entry{"SelectV2", select},
    Entry{"Softmax", softmax},
    Entry{"SoftmaxCrossEntropyWithLogits", cross_entropy},
    Entry{"SparseSoftmaxCrossEntropyWithLogits", cross_entropy},
    Entry{"StatelessRandomGetKeyCounter", key_and_counter},
    Entry{"StatelessRandomUniformV2", random_uniform},
    Entry{"UnsortedSegmentSum", segment_sum},
};

Factory find_factory(std::string_view op) {
  switch (definition_of(op).family) {
    case Family::rearrange: return rearrange;
    case Family::elementwise: return elementwise;
    case Family::reduction: return reduce;
    default: break;
  }
  const auto* entry = std::ranges::find(own_kernels, op, &Entry::op);
  if (entry == own_kernels.end()) fail(Code::unimplemented, "the CPU has no kernel for {}", op);
  return entry->factory;
}

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, int index)
      : Device({.type = "CPU", .index = index}, threads, std::min(threads, max_team_size())) {}

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return pool_->allocate(bytes); }
  Tensor adopt(const Tensor& tensor) override { return to_host(tensor); }

  bool knows(std::string_view op) const override { return find_op(op) != nullptr; }
  bool accepts(const Operation& /*operation*/) const override { return true; }
  Graph optimise(Graph graph) const override { return fuse_elementwise(fuse_linear(graph)); }

  KernelPtr prepare(const Operation& operation, int threads) override {
    const ThreadCap cap(threads);
    if (definition_of(operation.op()).family == Family::custom)
      return custom(operation, full_name());
    // Kernels move elements as bytes, which strings are not.
    if (operation.output().dtype == DType::string) {
      fail(Code::unimplemented, "string is not supported here");
    }
    return find_factory(operation.op())(operation);
  }

  void enter(int threads, FunctionRef<void()> body) override {
    const FlushDenormals flush(threads);
    body();
  }

  void finish() override {}

 private:
  std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();
};

}  // namespace

void require_float32(DType dtype) {
  if (dtype != DType::float32) fail(Code::unimplemented, "{} is not supported here", dtype);
}

}  // namespace cpu

DevicePtr make_cpu_device(int threads, int index) {
  return std::make_shared<cpu::CpuDevice>(threads, index);
}

}  // namespace troupe
