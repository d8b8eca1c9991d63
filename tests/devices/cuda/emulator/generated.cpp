// Stands in for NVRTC and for CUDA's loader. The host's compiler builds the generated text, and to
// save time it builds all that has been loaded so far at once, when the first of it is launched.

#include <dlfcn.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>

#include "devices/cuda/codegen/nvrtc.hpp"
#include "messages/support/fail.hpp"
#include "tests/devices/cuda/emulator/stream.hpp"

struct CUlib_st {
  /// The result of compiling the source with the host's compiler.
  struct Built {
    std::size_t argument_bytes;
    void (*run)(const void* argument, unsigned blocks, unsigned threads);
  };

  std::string source;
  const Built* built = nullptr;
  /// Queued launches share it.
  std::shared_ptr<bool> is_loaded = std::make_shared<bool>(true);
};

namespace troupe {

std::string cuda::compile_source(const std::string& source, int /*architecture*/) {
  return source;
}

namespace emulator {
namespace {

// What NVRTC has built in.
constexpr const char* builtins = R"(
#define __global__
#define __device__
#define __launch_bounds__(threads)
#define ONE(name) inline float name(float x) { return __builtin_##name##f(x); } \
               inline double name(double x) { return __builtin_##name(x); }
#define TWO(name) inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
               inline double name(double x, double y) { return __builtin_##name(x, y); }
ONE(floor) ONE(ceil) ONE(trunc) ONE(rint) ONE(fabs) ONE(sqrt) ONE(exp) ONE(expm1) ONE(log)
ONE(log1p) ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) ONE(sinh) ONE(cosh) ONE(tanh)
ONE(asinh) ONE(acosh) ONE(atanh) ONE(erf) ONE(erfc) TWO(fmod) TWO(pow) TWO(atan2) TWO(nextafter)
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
using Half = _Float16;
static struct { unsigned x; } threadIdx, blockIdx;
struct Built { unsigned long argument_bytes; void (*run)(const void*, unsigned, unsigned); };
#define BUILT(name) \
  void run(const void* argument, unsigned blocks, unsigned threads) { \
    for (blockIdx.x = blocks; blockIdx.x-- > 0;) { \
      for (threadIdx.x = threads; threadIdx.x-- > 0;) generated(*(const Arguments*)argument); \
    } \
  } \
  extern "C" const Built name{sizeof(Arguments), run};
)";

void run_compiler(const std::string& source, const std::string& library) {
  // A vector load that is not aligned traps, as it would on a GPU.
  const std::array arguments{TROUPE_HOST_COMPILER,
                             "-w",
                             "-pipe",
                             "-shared",
                             "-fPIC",
                             "-fno-exceptions",
                             "-fsanitize=alignment",
                             "-fsanitize-undefined-trap-on-error",
                             source.c_str(),
                             "-o",
                             library.c_str(),
                             static_cast<const char*>(nullptr)};
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, arguments[0], nullptr, nullptr, const_cast<char**>(arguments.data()),
                   environ) != 0 ||
      waitpid(child, &status, 0) != child || status != 0) {
    fail(Code::internal, "{} could not compile {}", arguments[0], source);
  }
}

class Loader {
 public:
  static Loader& get() {
    static Loader loader;
    return loader;
  }

  CUlib_st* load(const char* source) {
    const std::scoped_lock lock(mutex_);
    return *unbuilt_.insert(new CUlib_st{source}).first;
  }

  void unload(CUlib_st* library) {
    const std::scoped_lock lock(mutex_);
    unbuilt_.erase(library);
    *library->is_loaded = false;
    delete library;
  }

  const CUlib_st::Built& built(const CUlib_st& library) {
    const std::scoped_lock lock(mutex_);
    if (library.built == nullptr) build_all();
    return *library.built;
  }

 private:
  void build_all() {
    // dlopen would return the earlier library if a file's name were used again.
    std::string folder =
        std::filesystem::temp_directory_path() / fmt::format("troupe-{}-XXXXXX", ++batches_);
    if (mkdtemp(folder.data()) == nullptr) fail(Code::internal, "cannot create {}", folder);
    std::string text = builtins + std::string(cuda::prelude);
    for (const CUlib_st* library : unbuilt_) {
      text += fmt::format(
          "#undef generated\n#define generated f{0}\nnamespace n{0} {{\n{1}BUILT(built{0})\n}}\n",
          fmt::ptr(library), library->source);
    }
    // It is there once for all.
    std::ofstream(folder + "/prelude.h") << '\n';
    std::ofstream(folder + "/all.cpp") << text;
    run_compiler(folder + "/all.cpp", folder + "/all.so");
    void* handle = dlopen((folder + "/all.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) fail(Code::internal, "cannot load {}/all.so", folder);
    std::filesystem::remove_all(folder);
    for (CUlib_st* library : std::exchange(unbuilt_, {})) {
      library->built = static_cast<const CUlib_st::Built*>(
          dlsym(handle, fmt::format("built{}", fmt::ptr(library)).c_str()));
    }
  }

  std::mutex mutex_;
  std::set<CUlib_st*> unbuilt_;
  int batches_ = 0;
};

}  // namespace
}  // namespace emulator
}  // namespace troupe

using troupe::emulator::Loader;

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 0;
  return *value > 0 || attribute == cudaDevAttrComputeCapabilityMinor ? cudaSuccess
                                                                      : cudaErrorInvalidValue;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption*, void**,
                                unsigned, cudaLibraryOption*, void**, unsigned) {
  *library = Loader::get().load(static_cast<const char*>(code));
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  Loader::get().unload(library);
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  *kernel = reinterpret_cast<cudaKernel_t>(library);
  const bool exists = library->source.find(fmt::format(" {}(", name)) != std::string::npos;
  return exists ? cudaSuccess : cudaErrorSymbolNotFound;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void*) {
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* func, dim3 grid, dim3 block, void** args, size_t,
                             cudaStream_t stream) {
  if (grid.x == 0 || block.x == 0 || block.x > 1024) return cudaErrorInvalidConfiguration;
  const auto& library = *static_cast<const CUlib_st*>(func);
  const CUlib_st::Built built = Loader::get().built(library);
  const auto* first = static_cast<const char*>(args[0]);
  troupe::emulator::enqueue(stream, [=, argument = std::vector(first, first + built.argument_bytes),
                                     is_loaded = library.is_loaded] {
    if (!*is_loaded) std::abort();
    built.run(argument.data(), grid.x, block.x);
  });
  return cudaSuccess;
}
