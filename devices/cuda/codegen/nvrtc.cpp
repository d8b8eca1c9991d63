#include "devices/cuda/codegen/nvrtc.hpp"

#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include <array>
#include <memory>

#include "devices/cuda/runtime/shared_library.hpp"

namespace troupe::cuda {
namespace {

struct Nvrtc {
  Nvrtc() {
    const SharedLibrary library("nvrtc", CUDART_VERSION / 1000);
    library.bind(create, "nvrtcCreateProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(compile, "nvrtcCompileProgram");
    library.bind(log_size, "nvrtcGetProgramLogSize");
    library.bind(log, "nvrtcGetProgramLog");
    library.bind(code_size, "nvrtcGetCUBINSize");
    library.bind(code, "nvrtcGetCUBIN");
    library.bind(describe, "nvrtcGetErrorString");
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail(Code::internal, "NVRTC failed: {}", describe(result));
  }

  template <class Size, class Bytes>
  std::string read(nvrtcProgram program, Size get_size, Bytes get_bytes) const {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get_bytes(program, bytes.data()));
    return bytes;
  }

  decltype(&nvrtcCreateProgram) create = nullptr;
  decltype(&nvrtcDestroyProgram) destroy = nullptr;
  decltype(&nvrtcCompileProgram) compile = nullptr;
  decltype(&nvrtcGetProgramLogSize) log_size = nullptr;
  decltype(&nvrtcGetProgramLog) log = nullptr;
  decltype(&nvrtcGetCUBINSize) code_size = nullptr;
  decltype(&nvrtcGetCUBIN) code = nullptr;
  decltype(&nvrtcGetErrorString) describe = nullptr;
};

}  // namespace

std::string compile_source(const std::string& source, int architecture) {
  static const Nvrtc nvrtc;
  const char* const header_name = "prelude.h";
  nvrtcProgram program = nullptr;
  nvrtc.check(nvrtc.create(&program, source.c_str(), "generated.cu", 1, &prelude, &header_name));
  const std::unique_ptr<nvrtcProgram, decltype(nvrtc.destroy)> owner(&program, nvrtc.destroy);

  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  // As on the CPU, denormals are flushed to zero, and multiplies and adds are not contracted.
  const std::array options{target.c_str(), "--std=c++17", "--ftz=true", "--fmad=false",
                           "--disable-warnings"};
  const nvrtcResult result = nvrtc.compile(program, options.size(), options.data());
  if (result != NVRTC_SUCCESS) {
    fail(Code::internal, "NVRTC could not compile a kernel for sm_{}: {}: {}", architecture,
         nvrtc.describe(result), nvrtc.read(program, nvrtc.log_size, nvrtc.log).c_str());
  }
  return nvrtc.read(program, nvrtc.code_size, nvrtc.code);
}

}  // namespace troupe::cuda
