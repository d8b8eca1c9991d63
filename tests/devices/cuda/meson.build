gpu_tests = static_library(
  'gpu_tests',
  'gpu_test.cpp',
  'main.cpp',
  dependencies: testing,
  kwargs: test_options,
)

test(
  'gpu',
  executable('gpu_tests', link_whole: gpu_tests, link_with: [support, layers, cuda_layer]),
  timeout: 600,
)

# It has cuBLASLt's name, so that the device's dlopen finds it loaded already.
emulator = shared_library(
  'cublasLt',
  'emulator/cublas.cpp',
  'emulator/runtime.cpp',
  include_directories: root,
  dependencies: cuda_headers,
  soversion: cpp.get_define(
    'CUBLAS_VER_MAJOR',
    prefix: '#include <cublasLt.h>',
    dependencies: cuda_headers,
  ),
)

test(
  'emulated gpu',
  executable(
    'emulated_gpu_tests',
    'emulator/kernels.cpp',
    cuda_host_sources,
    include_directories: 'emulator',
    implicit_include_directories: false,
    dependencies: [messages, cuda_headers],
    link_whole: gpu_tests,
    link_with: [support, layers, emulator],
  ),
  timeout: 600,
)
