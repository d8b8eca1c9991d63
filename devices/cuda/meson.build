nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
cuda_version = nvcc.found() ? run_command(nvcc, '--version', check: true).stdout() : ''
# A kernel's parameters may exceed 4 KiB from 12.1 on.
has_cuda = nvcc.found() and cuda_version.split('release ')[1].split(',')[0].version_compare('>=12.1')
if get_option('cuda').enabled() and not has_cuda
  error('The CUDA device needs CUDA 12.1 or later')
endif

if not has_cuda
  cuda_layer = static_library('cuda', 'absent.cpp', dependencies: messages, kwargs: layer_options)
  subdir_done()
endif

cuda_root = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_root / 'include'])
cuda_host_sources = files(
  'cublas.cpp',
  'cuda_device.cpp',
  'kernel_table.cpp',
  'linear.cpp',
  'stream.cpp',
)
cuda_kernel_sources = files('elementwise.cu', 'rearrange.cu', 'reduction.cu', 'softmax.cu')

# Meson 1.0 does not know C++20 for nvcc, so nvcc is called directly.
compile_kernels = generator(
  nvcc,
  output: '@BASENAME@.cu.o',
  depfile: '@BASENAME@.cu.d',
  arguments: [
    '-std=c++20',
    '-O2',
    '--expt-relaxed-constexpr',
    '--generate-code=arch=compute_90,code=sm_90',
    '--generate-code=arch=compute_75,code=compute_75',
    '--compiler-options=-fPIC,-fvisibility=hidden',
    get_option('werror') ? '--Werror=all-warnings' : '--Werror=cross-execution-space-call',
    '-I' + meson.project_source_root(),
    '-I' + meson.project_source_root() / 'messages/include',
    '-MD',
    '-MF',
    '@DEPFILE@',
    '-c',
    '@INPUT@',
    '-o',
    '@OUTPUT@',
  ],
)

# The static runtime loads the driver when it is first called, so Troupe starts without one.
cuda_layer = static_library(
  'cuda',
  cuda_host_sources,
  compile_kernels.process(cuda_kernel_sources),
  dependencies: [
    messages,
    cuda_headers,
    cpp.find_library('cudart_static', dirs: [cuda_root / 'lib64', cuda_root / 'lib']),
    dependency('dl'),
    threads,
  ],
  kwargs: layer_options,
)
