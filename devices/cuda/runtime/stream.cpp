#include "devices/cuda/runtime/stream.hpp"

#include "devices/cuda/runtime/copy_stream.hpp"
#include "devices/cuda/runtime/event_poller.hpp"
#include "devices/cuda/runtime/memory_pool.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds max_shutdown_wait{5};

/// The stream for which this thread is capturing a graph.
thread_local const Stream* capturing = nullptr;

class CudaGraph final : public CapturedGraph {
 public:
  CudaGraph(cudaGraph_t graph, cudaStream_t stream) : stream_(stream) {
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph, 0), "instantiate a graph");
    executable_ = {executable, cudaGraphExecDestroy};
  }

  void launch() const override {
    check(cudaGraphLaunch(executable_.get(), stream_), "launch a graph");
  }

 private:
  UniqueHandle<cudaGraphExec_t> executable_{nullptr, nullptr};
  cudaStream_t stream_;
};

}  // namespace

class Stream::StreamEvent final : public DeviceEvent {
 public:
  explicit StreamEvent(StreamPtr stream)
      : stream_(std::move(stream)), event_(std::make_shared<Event>(stream_->kernels_.get())) {}

  bool is_complete() const override {
    bool is_complete = false;
    stream_->guard([&] { is_complete = event_->is_complete(); });
    return is_complete;
  }

  Future<> completion() const override {
    const auto reached = Promise<>::make();
    stream_->poller_->call_after(event_, [reached] { reached.set_status({}); });
    return reached.future();
  }

 private:
  StreamPtr stream_;
  std::shared_ptr<const Event> event_;
};

Stream::Stream(int gpu, const CudaOptions& options, Promise<> failure)
    : gpu_(gpu), uses_graphs_(options.uses_graphs), failure_(std::move(failure)) {
  const DeviceGuard current(gpu);
  kernels_ = make_stream();
  capture_ = make_stream();
  pool_ = std::make_unique<MemoryPool>(gpu, kernels_.get(), options.memory_limit);
  uploads_ = std::make_unique<CopyStream>();
  downloads_ = std::make_unique<CopyStream>();
  poller_ = std::make_unique<EventPoller>(gpu);
}

Stream::~Stream() {
  const auto is_idle = [&] { return cudaStreamQuery(kernels_.get()) != cudaErrorNotReady; };
  const bool has_finished = poll_until(Clock::now() + max_shutdown_wait, is_idle);
  cudaGetLastError();
  if (has_finished) return;
  uploads_->abandon();
  downloads_->abandon();
}

cudaStream_t Stream::handle() const {
  return capturing == this ? capture_.get() : kernels_.get();
}

void Stream::require_not_capturing() const {
  if (capturing == this) fail(Code::unimplemented, "it cannot be part of a CUDA graph");
}

void Stream::throw_if_failed() const {
  failure_.future().throw_if_failed();
}

// An error that a kernel has caused is sticky: every later call returns it. Libraries report it as
// one of their own, so ask the stream.
void Stream::detect_sticky_error() const {
  if (capturing == this) return;
  const cudaError_t state = cudaStreamQuery(kernels_.get());
  cudaGetLastError();
  if (state == cudaSuccess || state == cudaErrorNotReady ||
      state == cudaErrorStreamCaptureUnsupported) {
    return;
  }
  failure_.set_status(
      {Code::internal, fmt::format("GPU:{} has failed, and only a new process can use "
                                   "it again: {}",
                                   gpu_, cudaGetErrorString(state))});
}

void Stream::guard(FunctionRef<void()> body) const {
  throw_if_failed();
  try {
    const DeviceGuard current(gpu_);
    body();
  } catch (...) {
    detect_sticky_error();
    throw_if_failed();
    throw;
  }
}

std::unique_ptr<DeviceEvent> Stream::record_event() {
  require_not_capturing();
  std::unique_ptr<DeviceEvent> event;
  guard([&] { event = std::make_unique<StreamEvent>(shared_from_this()); });
  return event;
}

void Stream::synchronize() {
  drain(*this, Clock::now() + max_device_wait);
}

std::unique_ptr<CapturedGraph> Stream::capture(FunctionRef<void()> launches) {
  // In this mode, a call that cannot be captured invalidates the capture only if this thread makes
  // it.
  check(cudaStreamBeginCapture(capture_.get(), cudaStreamCaptureModeThreadLocal), "begin a graph");
  capturing = this;
  const Status status = catch_status(launches);
  capturing = nullptr;
  cudaGraph_t graph = nullptr;
  const cudaError_t result = cudaStreamEndCapture(capture_.get(), &graph);
  const UniqueHandle<cudaGraph_t> owned(graph, cudaGraphDestroy);
  std::unique_ptr<CapturedGraph> captured;
  if (status.ok() && result == cudaSuccess) {
    catch_status([&] { captured = std::make_unique<CudaGraph>(graph, kernels_.get()); });
  }
  // An error that is not the capture's own comes again when the kernels are launched one by one.
  cudaGetLastError();
  return captured;
}

}  // namespace troupe::cuda
