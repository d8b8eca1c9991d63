// The CUDA runtime's devices, streams, events and graphs, as far as Troupe calls them.

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "tests/devices/cuda/emulator/machine.hpp"

using namespace troupe::emulator;

struct CUstream_st {};

struct CUevent_st {
  int gpu = 0;
  Position position;
};

struct CUgraph_st {
  std::vector<Work> work;
};

struct CUgraphExec_st {
  std::vector<Work> work;
};

namespace {

thread_local cudaError_t last_error = cudaSuccess;

cudaError_t progress(Machine& machine, const Position& position) {
  if (machine.breaks_capture()) return cudaErrorStreamCaptureUnsupported;
  const bool is_complete = machine.advance(position);
  if (machine.failure != cudaSuccess) return machine.failure;
  return is_complete ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t wait(const std::function<cudaError_t()>& query) {
  cudaError_t result = cudaSuccess;
  while ((result = query()) == cudaErrorNotReady) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return result;
}

/// For what no stream may do while it is captured.
cudaError_t spoil(Capture& capture) {
  capture.is_invalid = true;
  return cudaErrorStreamCaptureUnsupported;
}

}  // namespace

cudaError_t troupe::emulator::noted(cudaError_t result) {
  if (result != cudaSuccess && result != cudaErrorNotReady) last_error = result;
  return result;
}

cudaError_t cudaGetLastError() {
  const cudaError_t result = call([](Machine&) { return last_error; });
  last_error = cudaSuccess;
  return result;
}

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  return error == cudaErrorIllegalAddress ? "an illegal memory access was encountered"
                                          : "an emulated error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  return answer(count, Machine::gpus());
}

cudaError_t cudaGetDevice(int* device) {
  return answer(device, Machine::current_gpu());
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= Machine::gpus()) return noted(cudaErrorInvalidDevice);
  return answer(&Machine::current_gpu(), device);
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  const char* visible = secure_getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream listed(visible != nullptr ? visible : "");
  std::string bus = std::to_string(device);
  for (int i = 0; visible != nullptr && i <= device; ++i) std::getline(listed, bus, ',');
  std::snprintf(id, length, "0000:%s:00.0", bus.c_str());
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return call([&](Machine& machine) {
    *stream = new CUstream_st;
    machine.streams[*stream] = std::make_shared<Queue>(Queue{.gpu = Machine::current_gpu()});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  Machine& machine = Machine::get();
  const std::scoped_lock lock(machine.mutex);
  machine.advance(Position::end_of(machine.queue(stream)));
  machine.streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call([&](Machine& machine) {
    const auto& queue = machine.queue(stream);
    return queue->capture ? spoil(*queue->capture) : progress(machine, Position::end_of(queue));
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait([&] { return cudaStreamQuery(stream); });
}

cudaError_t cudaDeviceSynchronize() {
  const auto query = [](Machine& machine) {
    for (const auto& [stream, queue] : machine.streams) {
      if (queue->gpu != Machine::current_gpu()) continue;
      const cudaError_t result =
          queue->capture ? spoil(*queue->capture) : progress(machine, Position::end_of(queue));
      if (result != cudaSuccess) return result;
    }
    return progress(machine, Position::end_of(machine.queue(nullptr)));
  };
  return wait([&] { return call(query); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return call([&](Machine&) { return answer(event, new CUevent_st{Machine::current_gpu()}); });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&](Machine& machine) {
    const auto& queue = machine.queue(stream);
    if (queue->capture) return spoil(*queue->capture);
    if (queue->gpu != event->gpu) return cudaErrorInvalidResourceHandle;
    return answer(&event->position, Position::end_of(queue));
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call([&](Machine& machine) { return progress(machine, event->position); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait([&] { return cudaEventQuery(event); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return call([&](Machine& machine) {
    Queue& queue = *machine.queue(stream);
    if (queue.capture) return spoil(*queue.capture);
    queue.push([position = event->position] { return Machine::get().advance(position); });
    return cudaSuccess;
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call([&](Machine& machine) {
    if (stream == nullptr || stream == cudaStreamLegacy) return cudaErrorStreamCaptureUnsupported;
    std::optional<Capture>& capture = machine.queue(stream)->capture;
    if (capture) return cudaErrorIllegalState;
    capture = {std::this_thread::get_id(), mode == cudaStreamCaptureModeRelaxed};
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  return call([&](Machine& machine) {
    std::optional<Capture> capture = std::exchange(machine.queue(stream)->capture, {});
    if (!capture) return cudaErrorIllegalState;
    if (!capture->is_relaxed && capture->thread != std::this_thread::get_id()) {
      return cudaErrorStreamCaptureWrongThread;
    }
    if (capture->is_invalid) return cudaErrorStreamCaptureInvalidated;
    return answer(graph, new CUgraph_st{std::move(capture->work)});
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long) {
  return call([&](Machine&) { return answer(executable, new CUgraphExec_st{graph->work}); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&](Machine& machine) {
    for (const Work& work : executable->work) machine.queue(stream)->push(work);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
