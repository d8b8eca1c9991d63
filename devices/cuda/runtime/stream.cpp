#include "devices/cuda/runtime/stream.hpp"

#include "devices/cuda/runtime/copy_stream.hpp"
#include "devices/cuda/runtime/event_poller.hpp"
#include "devices/cuda/runtime/memory_pool.hpp"
#include "messages/fail.hpp"
#include "messages/tripwire.hpp"

namespace troupe::cuda {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds longest_farewell{5};

/// The stream that this thread is recording for.
thread_local const Stream* recorded = nullptr;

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
  Unique<cudaGraphExec_t> executable_{nullptr, nullptr};
  cudaStream_t stream_;
};

}  // namespace

class Stream::Mark final : public DeviceEvent {
 public:
  explicit Mark(StreamPtr stream)
      : stream_(std::move(stream)), event_(std::make_shared<Event>(stream_->kernels_.get())) {}

  bool is_complete() const override {
    bool has_happened = false;
    stream_->guard([&] { has_happened = event_->has_happened(); });
    return has_happened;
  }

  std::stop_token completion_token() const override {
    const std::stop_source source;
    stream_->watcher_->call_after(event_, [source] { source.request_stop(); });
    return source.get_token();
  }

 private:
  StreamPtr stream_;
  std::shared_ptr<const Event> event_;
};

Stream::Stream(int card, const CudaOptions& options, std::shared_ptr<Tripwire> failure)
    : card_(card), uses_graphs_(options.uses_graphs), failure_(std::move(failure)) {
  const CurrentCard current(card);
  kernels_ = make_stream();
  capture_ = make_stream();
  pool_ = std::make_unique<MemoryPool>(card, kernels_.get(), options.memory_limit);
  uploads_ = std::make_unique<CopyLane>();
  downloads_ = std::make_unique<CopyLane>();
  watcher_ = std::make_unique<Watcher>(card);
}

Stream::~Stream() {
  const auto is_idle = [&] { return cudaStreamQuery(kernels_.get()) != cudaErrorNotReady; };
  const bool has_finished = poll_until(Clock::now() + longest_farewell, is_idle);
  cudaGetLastError();
  if (has_finished) return;
  uploads_->abandon();
  downloads_->abandon();
}

cudaStream_t Stream::handle() const {
  return recorded == this ? capture_.get() : kernels_.get();
}

void Stream::refuse_capture() const {
  if (recorded == this) fail(Code::unimplemented, "it cannot be part of a CUDA graph");
}

void Stream::throw_if_failed() const {
  if (failure_->has_tripped()) throw Error(failure_->reason());
}

// An error that a kernel has caused stays, and every later call returns it. Libraries report it as
// one of their own, so the stream is asked.
void Stream::examine() const {
  if (recorded == this) return;
  const cudaError_t state = cudaStreamQuery(kernels_.get());
  cudaGetLastError();
  if (state == cudaSuccess || state == cudaErrorNotReady ||
      state == cudaErrorStreamCaptureUnsupported) {
    return;
  }
  failure_->trip({Code::internal, fmt::format("GPU:{} has failed, and only a new process can use "
                                              "it again: {}",
                                              card_, cudaGetErrorString(state))});
}

void Stream::guard(FunctionRef<void()> body) const {
  throw_if_failed();
  try {
    const CurrentCard current(card_);
    body();
  } catch (...) {
    examine();
    throw_if_failed();
    throw;
  }
}

std::unique_ptr<DeviceEvent> Stream::record_event() {
  refuse_capture();
  std::unique_ptr<DeviceEvent> event;
  guard([&] { event = std::make_unique<Mark>(shared_from_this()); });
  return event;
}

void Stream::synchronize() {
  drain(*this, Clock::now() + max_device_wait);
}

std::unique_ptr<CapturedGraph> Stream::capture(FunctionRef<void()> launches) {
  // In this mode, a call that cannot be recorded spoils the capture only if this thread makes it.
  check(cudaStreamBeginCapture(capture_.get(), cudaStreamCaptureModeThreadLocal), "begin a graph");
  recorded = this;
  const Status status = attempt(launches);
  recorded = nullptr;
  cudaGraph_t graph = nullptr;
  const cudaError_t result = cudaStreamEndCapture(capture_.get(), &graph);
  const Unique<cudaGraph_t> owned(graph, cudaGraphDestroy);
  std::unique_ptr<CapturedGraph> recording;
  if (status.ok() && result == cudaSuccess) {
    attempt([&] { recording = std::make_unique<CudaGraph>(graph, kernels_.get()); });
  }
  // An error that is not the capture's own comes again when the kernels are launched one by one.
  cudaGetLastError();
  return recording;
}

}  // namespace troupe::cuda
